// A topic's column profiles. Only a page of them is drawn, however many there are.

import { h } from './dom.js';
import { clock, count, number, percent, plural } from './format.js';
import { empty, pending, scopeOf, section, table } from './parts.js';
import { box, line, meter } from './plots.js';

const nullShare = (c) => (c.count + c.nulls ? c.nulls / (c.count + c.nulls) : null);

const orders = {
  "In the schema's order": () => 0,
  'By name': (a, b) => a.name.localeCompare(b.name, 'en', { numeric: true }),
  'Most nulls first': (a, b) => nullShare(b) - nullShare(a),
};

const everyGroup = 'All groups';
const groupName = ({ key }) => (key ? JSON.stringify(key) : 'The other groups');
const inGroup = (profile, name) => (name === everyGroup ? profile : profile.groups?.find((g) => groupName(g) === name));

// columnOf indexes a profile's columns once.
const indexes = new WeakMap();
function columnOf(profile, name) {
  if (profile && !indexes.has(profile)) indexes.set(profile, new Map(profile.columns.map((c) => [c.name, c])));
  return indexes.get(profile)?.get(name);
}

const choice = (label, options, chosen, choose) =>
  h('select', { 'aria-label': label, onchange: (event) => choose(event.target.value) }, options.map((o) => h('option', { value: o, selected: o === chosen ? '' : null }, o)));

export function columnSection(view, p) {
  const reply = view.replies.profiles, all = reply?.total;
  const groups = [everyGroup, ...(all?.groups ?? []).map(groupName)], group = groups.includes(view.group) ? view.group : everyGroup;
  const total = all && inGroup(all, group);
  const words = (view.search ?? '').toLowerCase().split(/\s+/);
  const found = total?.columns.filter((c) => words.every((word) => `${c.name} ${c.type}`.toLowerCase().includes(word))).sort(orders[view.order] ?? (() => 0));
  const topics = p.freshness.map((t) => t.topic);
  const about = total && `, ${plural(total.records, 'record')} in ${plural(reply.windows.length, 'window')} from ${clock(all.start)}${all.partial ? ', with some missing' : ''}`;
  return section('Columns', scopeOf(p) + (about ?? ''),
    h('div.row',
      h('input', { type: 'search', placeholder: 'Search columns ( / )', 'aria-label': 'Search columns', oninput: (event) => view.set({ search: event.target.value }) }),
      choice('Order of columns', Object.keys(orders), view.order, (order) => view.set({ order })),
      topics.length > 1 && choice('Topic', topics, view.topic ?? reply?.topic, (topic) => view.ask({ topic })),
      groups.length > 1 && choice('Group', groups, group, (name) => view.set({ group: name })),
      h('span.quiet', { role: 'status' }, total && `${count(found.length)} of ${plural(total.columns.length, 'column')}`)),
    pending(reply) ?? (found?.length ? columnTable(view, found, group, p) : empty(total ? 'No column matches.' : 'No records have been profiled yet.')));
}

function columnTable(view, columns, group, p) {
  const { topic, windows } = view.replies.profiles, parts = windows.map((w) => inGroup(w, group));
  const drifted = new Set(p.freshness.find((t) => t.topic === topic)?.drift?.map((d) => d.column));
  const over = (c, measure) => parts.map((part, i) => [windows[i].start, columnOf(part, c.name) && measure(columnOf(part, c.name))]);
  const kind = (c) => [c.repeated ? `list of ${c.type}` : c.type, c.distinct != null && `about ${count(c.distinct)} distinct`].filter(Boolean).join(' · ');
  const mean = (c) => (typeof c.mean === 'number' ? c.mean : null);
  return table(view, 'Columns', columns, [
    ['Column', (c) => [h('code', c.name), ' ', drifted.has(c.name) && h('span.badge.note', 'drift'), h('small', kind(c))], 'long'],
    ['Nulls', (c) => percent(nullShare(c)) && [percent(nullShare(c)), meter(nullShare(c))]],
    ['Nulls by window', (c) => line(over(c, nullShare), { spell: percent, floor: 0.05 })],
    ['Values', (c) => [values(c), c.empties && h('small', `${count(c.empties)} empty`), c.non_finite && h('small', `${count(c.non_finite)} not finite`)], 'wide'],
    ['Mean by window', (c) => (mean(c) == null ? '' : line(over(c, mean), { fromZero: false }))],
  ], 25);
}

function values(c) {
  if (c.hidden) return h('span.unknown', 'hidden');
  if (c.top?.length) {
    return h('div.top', c.top.slice(0, 5).map(({ value, count: n }) => [h('span', { title: value }, value || '""'), meter(n / c.count), h('small', percent(n / c.count))]));
  }
  if (typeof c.min === 'string') return [h('div.whole', `${clock(c.min)} to ${clock(c.max)}`)];
  if (c.type === 'boolean' && c.mean != null) return [`${percent(c.mean)} true`, meter(c.mean)];
  if (c.min != null) return numbers(c);
  if (c.length) return [h('div.whole', c.length.min === c.length.max ? plural(c.length.max, 'byte') : `${count(c.length.min)} to ${plural(c.length.max, 'byte')}`)];
  return c.count ? plural(c.count, 'value') : h('span.unknown', 'none');
}

function numbers({ min, max, mean, deviation = 0, quantiles: q }) {
  if (min === max) return `always ${number(min)}`;
  const plot = q
    ? box(min, q.p25, q.p50, q.p75, max, `half lie from ${number(q.p25)} to ${number(q.p75)}`)
    : box(min, mean - deviation, mean, mean + deviation, max, `mean ${number(mean)}, deviation ${number(deviation)}`);
  return [h('div.whole', `${number(min)} to ${number(max)} `, h('span.quiet', `mean ${number(mean) ?? 'unknown'}`, q && ` · median ${number(q.p50)} · p99 ${number(q.p99)}`)), plot];
}
