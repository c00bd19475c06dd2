// Polls weir, and draws the view that the address names.
//
// A view's module has loads (what it asks for besides the overview), find (its subject in the overview) and draw.

import { attempt, get } from './api.js';
import { problemCard, verdictOf } from './attention.js';
import * as check from './checks.js';
import { h, show } from './dom.js';
import { age, clock, duration } from './format.js';
import * as home from './overview.js';
import { empty } from './parts.js';
import * as pipeline from './pipeline.js';
import { problemsOf } from './problems.js';
import { offerThemes } from './theme.js';
import * as watch from './watches.js';

const modules = new Map(Object.entries({ pipeline, check, watch }));
const pollEvery = 2000, pollHiddenEvery = 15_000, slowestLoad = 15_000, groupEvery = 5000;
const main = document.querySelector('main');

// heard is what weir last said, and when. lost is why it has said nothing since.
const heard = { overview: null, group: null, problems: [], at: null, lost: null };
let view, timer, polling = false, groupDue = 0;

function openView() {
  const [, kind, ...name] = location.hash.split('/');
  view = {
    kind, name: decoded(name.join('/')), module: modules.get(kind) ?? home, rows: {}, replies: {}, asked: {},
    set(changes) {
      Object.assign(view, changes);
      draw();
    },
    // ask is set, for changes that need new replies.
    ask(changes) {
      view.set({ ...changes, asked: {} });
      loadView();
    },
  };
  main.replaceChildren();
  draw();
  loadView();
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function loadView() {
  const { asked, module } = view;
  for (const [name, { load, every = 0 }] of Object.entries(module.loads)) {
    if (Date.now() < asked[name]) continue;
    const began = Date.now();
    asked[name] = Infinity; // until it is answered
    attempt(load(view)).then((reply) => {
      // What is slow to give is asked for less often.
      asked[name] = reply.error ? 0 : began + Math.min(Math.max(every, 10 * (Date.now() - began)), slowestLoad);
      if (view.asked !== asked) return; // the question has changed
      view.replies[name] = reply;
      draw();
    });
  }
}

// The other pods are asked apart from the overview, since one that is away makes the answer slow.
async function loadGroup() {
  if (Date.now() < groupDue) return;
  groupDue = Infinity; // until it is answered
  const group = await attempt(get('group'));
  groupDue = Date.now() + groupEvery;
  heard.group = group.error ? { pods: [], unlisted: { cause: group.error, remedy: 'The page keeps trying.' } } : group;
  heard.problems = problemsOf(heard.overview, heard.group);
  draw();
}

async function poll() {
  if (polling) return;
  polling = true;
  clearTimeout(timer);
  try {
    const overview = await get('overview');
    Object.assign(heard, { overview, problems: problemsOf(overview, heard.group), at: Date.now(), lost: null });
    loadGroup();
    if (!document.hidden) loadView();
  } catch (error) {
    heard.lost = error;
  }
  polling = false;
  timer = setTimeout(poll, document.hidden ? pollHiddenEvery : pollEvery);
  draw();
}

function draw() {
  const { overview, lost, at } = Object.assign(view, heard);
  show(document.getElementById('touch'), lost && problemCard({
    tone: 'bad', name: 'This page', title: 'has lost touch with weir', cause: `${lost.message}.${at ? ` What is below dates from ${clock(at)}.` : ''}`,
    remedy: lost.remedy ?? 'See that the pod is running, and that your tunnel to it is open. The page keeps trying.',
  }));
  main.classList.toggle('outdated', Boolean(lost));
  if (!overview) return show(main, !lost && empty('Loading…'));

  document.title = `${lost ? 'Lost touch' : verdictOf(view)[1]} · weir`;
  const up = duration(age(overview.started, overview.time));
  show(document.getElementById('source'), `One pod${overview.host && `: ${overview.host}`} · ${overview.version} · up ${up} · as of ${clock(overview.time)}`);
  const subject = view.module.find?.(view);
  if (view.module.find && !subject) return show(main, empty(`This pod has no ${view.kind} named ${view.name}. `, h('a', { href: '#/' }, 'See what it has.')));
  show(main, view.module.draw(view, subject));
}

addEventListener('hashchange', () => {
  openView();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});
addEventListener('keydown', (event) => {
  const search = main.querySelector('input[type=search]');
  if (event.key !== '/' || event.ctrlKey || event.metaKey || !search || event.target === search) return;
  event.preventDefault();
  search.focus();
});
document.addEventListener('visibilitychange', poll);
offerThemes(document.getElementById('theme'));
openView();
poll();
