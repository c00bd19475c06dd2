// Checks: their results over time, and their misses.

import { get, path } from './api.js';
import { ownProblems } from './attention.js';
import { h } from './dom.js';
import { clip, clock, count, number, percent } from './format.js';
import { badge, empty, heading, known, link, pending, scopeOf, section, table } from './parts.js';
import { bars, trend } from './plots.js';

export const find = ({ overview, name }) => overview.checks.find((c) => c.status.name === name);

export const loads = {
  results: { load: ({ name }) => get(path`checks/${name}/results?limit=120`, { keepDigits: true }), every: 3000 },
  misses: { load: ({ name, window }) => get(path`checks/${name}/misses?limit=200` + (window ? `&from=${window}&to=${window + 1}` : ''), { keepDigits: true }), every: 3000 },
};

const isAccuracy = (status) => status.min_matched != null;
const outcomeOf = ({ passed, incomplete }) => (passed ? (incomplete ? 'incomplete' : 'passed') : 'failed');
const spell = (value) => clip(typeof value === 'string' ? value : JSON.stringify(value));
const fields = (object) => Object.entries(object).map(([name, value]) => h('div', h('span.quiet', `${name} `), h('code', spell(value))));

function accuracyFigure(status, results) {
  const failed = results.filter((r) => !r.value.passed).length, newest = results[0]?.value;
  const bar = ({ time, value }) => ({ share: value.total ? value.matched_ratio : 0, tone: !value.passed ? 'warn' : value.total ? 'note' : 'idle', label: `${clock(time)}: ${count(value.matched)} of ${count(value.total)} matched` });
  return h('figure.trend',
    h('figcaption', h('span.quiet', 'Matched in the last window'),
      h('span.figure', known(newest && (newest.total ? percent(newest.matched_ratio) : 'no records')), ' ', h('small', status.min_matched > 0 && `needs ${percent(status.min_matched)}`))),
    bars(results.map(bar).reverse(), `${failed} of ${results.length} windows failed`),
    h('div.axis', h('span', results.length > 0 && `since ${clock(results.at(-1).time)}`), h('span', results.length > 0 && `${failed} of ${results.length} failed`)));
}

function queryFigures(results, most) {
  const newest = results[0].value, names = Object.keys(newest).filter((name) => typeof newest[name] === 'number').slice(0, most);
  const points = (name) => results.map((r) => [r.time, typeof r.value[name] === 'number' ? r.value[name] : null]).reverse();
  if (names.length === 0) return h('div', fields(newest));
  return names.map((name) => trend(name, number(newest[name]), null, points(name), { readable: true }));
}

const lastValues = ({ time, value }) => [
  h('dl.values', Object.entries(value).filter(([name]) => name !== 'weir').slice(0, 6).map(([name, v]) =>
    h('div', h('dt', name), h('dd.figure', name === 'rows' && Array.isArray(v) ? count(v.length) : clip(spell(v), 40))))),
  h('p.quiet', `in the window from ${clock(time)}`),
];

const noResult = (status) => (status.state === 'standby' ? 'Another pod runs this check. With a results topic, any pod shows what it finds.' : 'No window has closed yet.');

export const checkCards = (checks) => h('div.pair', checks.map((check) => {
  const { status, results } = check;
  const last = () => (isAccuracy(status) ? accuracyFigure(status, results) : lastValues(results[0]));
  return h('article.card.stack',
    h('div.row', h('h3', link('check', status.name)), badge(status.state), (isAccuracy(status) ? results[0]?.value : results[0]?.value.weir)?.passed === false && badge('failed'),
      h('span.quiet.end', scopeOf(check))),
    results.length ? last() : h('p.quiet', noResult(status)));
}));

export function draw(view, check) {
  const { status } = check, reply = view.replies.results, results = reply?.results ?? [];
  const figures = () => h('div.card.trends.tall', isAccuracy(status) ? accuracyFigure(status, results) : queryFigures(results, 12));
  return [
    h('section',
      heading(status.name, status.state, status.closed_through && `closed through ${clock(status.closed_through)}`, status.owner && ` · ${count(status.lag_records)} unread`),
      ownProblems(view)),
    section('Results', scopeOf(check) + (reply?.truncated ? '; older ones were given up for room' : ''),
      pending(reply) ?? (results.length ? [figures(), resultTable(view, status, results)] : empty(noResult(status)))),
    isAccuracy(status) && misses(view, check),
  ];
}

function resultTable(view, status, results) {
  const start = ['Window from', (r) => clock(r.time), 'whole'];
  if (!isAccuracy(status)) return table(view, 'Results', results, [start, ['Result', (r) => fields(r.value), 'long']], 10);
  const counted = (title, field) => [title, (r) => count(r.value[field]), 'number'];
  const narrow = (r) => h('button', { type: 'button', 'aria-pressed': view.window === r.tmst, onclick: () => view.ask({ window: r.tmst }) }, `${count(r.value.miss)} missed`);
  return table(view, 'Results', results, [
    start, ['Outcome', (r) => badge(outcomeOf(r.value))], ['Misses', (r) => (r.value.miss ? narrow(r) : '0'), 'number'],
    counted('Source', 'total'), counted('Matched', 'matched'), counted('Extras', 'extras'), counted('Duplicates', 'duplicates'), counted('Unverifiable', 'unverifiable'),
  ], 8);
}

function misses(view, check) {
  const reply = view.replies.misses;
  const place = (m) => (m.file ? `${m.file}, ${m.line ? `line ${m.line}` : `record ${m.record}`}` : `${m.topic}/${m.partition} at offset ${spell(m.offset)}`);
  const about = [scopeOf(check), view.window && `in the window from ${clock(view.window)}`, reply?.next_page_token && 'the newest 200; the API has the rest'];
  return section('Misses', about.filter(Boolean).join(', '),
    view.window && h('div.row', h('button', { type: 'button', onclick: () => view.ask({ window: null }) }, 'Show all windows')),
    pending(reply) ?? (reply.misses?.length ? table(view, 'Misses', reply.misses, [
      ['Key', (m) => (m.value.key ? fields(m.value.key) : h('span.unknown', 'hidden')), 'long'],
      ['Record', (m) => place(m.value), 'long'],
      ['Time', (m) => clock(m.value.time ?? m.time), 'number'],
    ]) : empty('None are recorded here.')));
}
