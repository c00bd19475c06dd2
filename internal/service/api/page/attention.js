// Shows problems: each with its cause, and what to do.

import { h } from './dom.js';
import { age, count, duration } from './format.js';
import { link } from './parts.js';

// withCode sets what a message has between backticks as code.
const withCode = (text) => text.split('`').map((piece, i) => (i % 2 ? h('code', piece) : piece));

export function problemCard({ tone, kind, name, title, id, since, where, cause, remedy, then }, now) {
  const fact = (term, text, style = '') => text && [h('dt', term), h(`dd.${style}`, withCode(text))];
  return h(`article.card.problem.${tone}`,
    h('div.row', h('h3', kind ? link(kind, name) : name, ` ${title}`), h('span.quiet.end', id && h('code', id), since && ` · for ${duration(age(since, now))}`)),
    h('dl', fact('Cause', cause), fact('What to do', remedy, 'remedy'), fact('Then', then), fact('Where', where)));
}

export function problemList(view, problems) {
  const shown = view.rows.problems ?? 10;
  return problems.length > 0 && h('div.stack', { role: 'region', 'aria-label': 'Problems' },
    problems.slice(0, shown).map((problem) => problemCard(problem, view.overview.time)),
    problems.length > shown && h('div.row',
      h('button', { type: 'button', onclick: () => view.set({ rows: { ...view.rows, problems: shown + 50 } }) }, 'Show more'),
      h('span.quiet', `${shown} of ${count(problems.length)}`)));
}

export const ownProblems = (view) => problemList(view, view.problems.filter((p) => p.kind === view.kind && p.name === view.name));

export function verdictOf({ overview, problems, lost }) {
  const [bad, warn] = ['bad', 'warn'].map((tone) => problems.filter((p) => p.tone === tone).length);
  if (lost) return ['idle', 'State unknown'];
  if (bad) return ['bad', bad === 1 ? '1 problem needs a person' : `${count(bad)} problems need a person`];
  if (warn) return ['warn', warn === 1 ? '1 thing to look at' : `${count(warn)} things to look at`];
  if (overview.pipelines.some((p) => p.status.state === 'starting')) return ['idle', 'Waiting to join the consumer group'];
  return ['good', 'Nothing needs attention'];
}
