// Other consumers, whose lag weir measures.

import { get, path } from './api.js';
import { ownProblems } from './attention.js';
import { h } from './dom.js';
import { clock, count, duration, headroom, plural } from './format.js';
import { badge, heading, link, pending, section, table } from './parts.js';
import { vitals } from './plots.js';

export const find = ({ overview, name }) => overview.watches.find((w) => w.name === name);

export const loads = {
  reading: { load: ({ name }) => get(path`lag/${name}`) },
  past: { load: ({ name }) => get(path`results/lag/${name}?limit=240`), every: 3000 },
};

const kindOf = (w) => (w.kind === 'spark' ? 'Spark stream' : `group${w.members == null ? '' : ` of ${plural(w.members, 'member')}`}`);
const catchUp = (w) => duration(w.catch_up_seconds) ?? (['stalled', 'falling-behind'].includes(w.state) ? 'never' : null);
const waiting = (w) => (w.lag_records == null && w.versions_behind != null ? plural(w.versions_behind, 'version') : count(w.lag_records));

const lagColumns = [
  ['Lag', (w) => duration(w.lag_seconds), 'number'],
  ['Waiting', waiting, 'number'],
  ['Headroom', headroom, 'number'],
];

export const watchTable = (view, watches) => table(view, 'Watched consumers', watches, [
  ['Consumer', (w) => [link('watch', w.name), h('small', kindOf(w))], 'long'],
  ['State', (w) => badge(w.state)],
  ...lagColumns,
  ['Caught up in', catchUp, 'number'],
]);

export function draw(view, watch) {
  const { reading, past } = view.replies;
  return [
    h('section', heading(watch.name, watch.state, `${kindOf(watch)} · read at ${clock(watch.time)}`), ownProblems(view)),
    section('Over time', null, pending(past) ?? h('div.card', vitals(watch, (past.results ?? []).map((r) => r.value).reverse(), true))),
    watch.sources?.length > 0 && section('Sources', null, table(view, 'Sources', watch.sources, [
      ['Source', (s) => [s.table ?? s.kind, s.notes?.map((note) => h('small', note))], 'long'],
      ['State', (s) => badge(s.state)],
      ...lagColumns,
    ])),
    pending(reading) ?? (reading.partitions?.length > 0 && section('Partitions', 'furthest behind first',
      table(view, 'Partitions', reading.partitions.toSorted((a, b) => Math.floor(b.lag_seconds ?? 1e15) - Math.floor(a.lag_seconds ?? 1e15)), [
        ['Topic', (p) => [p.topic, p.unknown?.map((gap) => h('small', gap.detail))], 'long'],
        ['Partition', (p) => p.partition, 'number'],
        ...lagColumns,
        ['Lost', (p) => count(p.lost_records), 'number'],
        ['Position', (p) => count(p.position), 'number'],
        ['End', (p) => count(p.end), 'number'],
      ]))),
  ];
}
