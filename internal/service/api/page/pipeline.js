// One pipeline.

import { get, path } from './api.js';
import { ownProblems } from './attention.js';
import { columnSection } from './columns.js';
import { h } from './dom.js';
import { age, bytes, clock, count, duration, headroom, plural, sum } from './format.js';
import { empty, heading, pending, section, table, thisPod } from './parts.js';
import { vitals } from './plots.js';
import { loadProfiles, qualitySections } from './quality.js';

export const find = ({ overview, name }) => overview.pipelines.find((p) => p.status.name === name);

export const loads = {
  activity: { load: ({ name, span = '5m' }) => get(path`pipelines/${name}/activity?span=${span}`) },
  profiles: { load: loadProfiles, every: 3000 },
};

export const nowOf = (p) => ({ ...p.history.at(-1), headroom_limit: undefined, ...p.lag });

export const partitionsOf = (status) => (status.partitions.length ? plural(status.partitions.length, 'partition') : 'no partitions here');

export function draw(view, p) {
  const { status } = p, { activity } = view.replies;
  const span = (value, text) => h('button', { type: 'button', 'aria-pressed': (view.span ?? '5m') === value, onclick: () => view.ask({ span: value }) }, text);
  return [
    h('section', heading(status.name, status.state, `group ${status.group} · ${p.format} · ${p.delivery}`), ownProblems(view)),
    h('section',
      h('div.row', h('h2', 'Over time'), h('span.quiet', thisPod), h('div.row.end', span('5m', '5 minutes'), span('6h', '6 hours'))),
      pending(activity) ?? h('div.card', vitals(nowOf(p), activity.history, true))),
    section('Flow', `${thisPod}, since the pipeline last started`, flow(status)),
    section('Partitions', `${thisPod}, furthest behind first`, pending(activity) ?? partitions(view, status, activity.partitions)),
    h('div.pair',
      section(status.outputs.length ? 'Dead letters' : 'Bad records', thisPod, deadLetters(view, p.bad_records, activity?.dead_letters_go_to)),
      section('Schema changes', `made by ${thisPod}`, pending(activity) ?? schemaChanges(view, activity.schema_changes))),
    status.paths && section('Widened and rescued', thisPod, paths(view, status.paths)),
    qualitySections(view, p),
    columnSection(view, p),
  ];
}

function flow(status) {
  const mostTopics = 5, topics = status.topics.toSorted((a, b) => b.consumed - a.consumed);
  const toneOf = (troubles) => (troubles.some((t) => t.held) ? 'bad' : troubles.length ? 'warn' : '');
  const node = (tone, name, ...facts) => h(`div.card.${tone}`, h('h3', name), h('p.quiet', facts.filter(Boolean).join(' · ')));
  const some = (n, what) => n > 0 && `${count(n)} ${what}`;
  const arrow = () => h('span.arrow', { 'aria-hidden': true }, '→');
  const output = (name, i) => {
    const total = (field) => sum(topics, (t) => t.outputs[i][field]), target = status.targets?.find((t) => t.output === name);
    const tone = toneOf(status.troubles.filter((t) => t.output === name));
    return node(tone, name, { bad: 'held', warn: 'retrying' }[tone], `${count(total('written'))} written`, some(total('in_flight'), 'on their way'),
      some(total('dead_letters'), 'dead-lettered'), some(total('filtered') + total('tombstones') + total('already_visible'), 'skipped'),
      some(total('unmapped'), 'with unmapped data'), some(total('handed_back'), 'handed back'), target?.version > 0 && `version ${target.version} of ${target.subject}`);
  };
  return h('div.flow',
    h('div.stack',
      topics.slice(0, mostTopics).map((t) => node(toneOf(status.troubles.filter((x) => x.topic === t.topic && !x.output)), t.topic, `${count(t.consumed)} read`, some(t.lost, 'lost'))),
      topics.length > mostTopics && node('', plural(topics.length - mostTopics, 'more topic'), `${count(sum(topics.slice(mostTopics), (t) => t.consumed))} read`),
      topics.length === 0 && empty('No topic matches yet.')),
    arrow(), node('', 'weir', partitionsOf(status), `${bytes(status.buffered_bytes)} buffered`), arrow(),
    h('div.stack', status.outputs.map(output), status.outputs.length === 0 && empty('No outputs: it only profiles.')));
}

function partitions(view, status, list) {
  if (list.length === 0) return empty(status.state === 'running' ? 'This pod has no partitions. Other pods may have them all.' : 'This pod has no partitions now.');
  // By whole seconds, so that rows do not dance while all is well.
  const behind = (p) => Math.floor(p.lag.lag_seconds ?? Number.MAX_SAFE_INTEGER);
  const offset = (n) => (n < 0 ? null : count(n));
  return table(view, 'Partitions', list.toSorted((a, b) => behind(b) - behind(a)), [
    ['Topic', (p) => p.status.topic, 'long'],
    ['Partition', (p) => p.status.partition, 'number'],
    ['Lag', (p) => duration(p.lag.lag_seconds), 'number'],
    ['Waiting', (p) => count(p.lag.lag_records), 'number'],
    ['Headroom', (p) => headroom(p.lag), 'number'],
    ['Committed', (p) => offset(p.status.committed), 'number'],
    ['End', (p) => offset(p.status.end), 'number'],
  ], 12);
}

function deadLetters(view, reasons, destination) {
  if (reasons.length === 0) return empty('None since this pod started.');
  const example = (e) => e && [h('small', e.reason), h('small', `as in ${e.topic}/${e.partition} at offset ${e.offset}`)];
  return [
    table(view, 'Dead letters', reasons, [
      ['Reason', (r) => [h('code', r.error), r.output && ` at ${r.output}`, example(r.example)], 'long'],
      ['Records', (r) => count(r.count), 'number'],
      ['Last', (r) => `${duration(age(r.last, view.overview.time))} ago`, 'number'],
    ]),
    destination && h('p.quiet', `They are kept in ${destination}. See them with `, h('code', 'weir dead-letters list'), '.'),
  ];
}

function schemaChanges(view, changes) {
  if (changes.length === 0) return empty('None since this pod started.');
  return table(view, 'Schema changes', changes, [
    ['Change', (c) => [c.steps.map((step) => h('div', step)), h('small', c.target)], 'long'],
    ['When', (c) => clock(c.time), 'number'],
  ], 5);
}

function paths(view, list) {
  return table(view, 'Widened and rescued', list, [
    ['Path', (p) => [h('code', p.path), h('small', p.table)], 'long'],
    ['Its values are', (p) => (p.column ? [`${p.outcome} to `, h('code', p.column)] : p.outcome), 'long'],
    ['Since', (p) => clock(p.since), 'number'],
  ], 8);
}
