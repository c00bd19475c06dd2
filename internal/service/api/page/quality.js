// A pipeline's freshness, drift and rules.

import { get, path } from './api.js';
import { h } from './dom.js';
import { count, duration, percent, plural } from './format.js';
import { badge, empty, pending, scopeOf, section, table } from './parts.js';
import { line } from './plots.js';
import { driftOf } from './problems.js';

const mostWindows = 30, leastWindows = 8, columnsAtOnce = 6000;

// loadProfiles gives a topic's last windows, oldest first, and their total. Of wide ones it takes fewer.
export async function loadProfiles({ name, topic }) {
  const ask = (query) => get(`${path`pipelines/${name}/profiles`}?${new URLSearchParams(query)}`);
  const { profiles: [newest] } = await ask({ limit: 1, ...(topic && { topic }) });
  if (!newest) return { topic, windows: [] };
  const width = newest.columns.length * (1 + (newest.groups?.length ?? 0)) || 1;
  const limit = Math.max(Math.min(Math.floor(columnsAtOnce / width), mostWindows), leastWindows);
  const windows = (await ask({ topic: newest.topic, limit })).profiles.reverse();
  const { profiles: [total] } = await ask({ topic: newest.topic, total: true, from: (windows[0] ?? newest).start });
  return { topic: newest.topic, windows, total };
}

export const qualitySections = (view, p) => [
  section('Freshness and drift', scopeOf(p), p.freshness.length ? freshness(view, p) : empty('No topic has been read yet.')),
  section('Rules', `${scopeOf(p)}, in the windows profiled below`, pending(view.replies.profiles) ?? rules(view, view.replies.profiles)),
];

function freshness(view, { freshness: topics, max_age_seconds }) {
  const drift = (t) => {
    if (!t.drift) return h('span.unknown', 'not judged yet');
    return t.drift.length ? [t.drift.slice(0, 5).map((d) => h('div', driftOf(d))), t.drift.length > 5 && h('small', `and ${count(t.drift.length - 5)} more`)] : 'none';
  };
  const judged = (t) => max_age_seconds && (t.stale || t.newest_event) && badge(t.stale ? 'stale' : 'fresh');
  return table(view, 'Freshness and drift', topics.toSorted((a, b) => b.stale - a.stale), [
    ['Topic', (t) => t.topic, 'long'],
    ['Newest event', (t) => [t.newest_event ? `${duration(Math.round(t.age_seconds))} ago ` : 'none yet ', judged(t)], 'long'],
    ['Drift', drift, 'long'],
    ['Delay, median', (t) => duration(t.delay_seconds?.p50), 'number'],
    ['Delay, p99', (t) => duration(t.delay_seconds?.p99), 'number'],
  ], 10);
}

function rules(view, { total, windows }) {
  if (!total) return empty('No records to judge yet.');
  if (!total.rules?.length) return empty('This pipeline has no rules. They go under ', h('code', 'quality.rules'), '.');
  const share = (name) => (w) => [w.start, w.records ? (w.rules?.find((r) => r.name === name)?.failed ?? 0) / w.records : null];
  return table(view, 'Rules', total.rules.toSorted((a, b) => b.failed - a.failed), [
    ['Rule', (r) => r.name, 'long'],
    ['Failed', (r) => plural(r.failed, 'record'), 'number'],
    ['Share', (r) => percent(r.failed / total.records), 'number'],
    ['By window', (r) => line(windows.map(share(r.name)), { spell: percent, floor: 0.05 })],
    ['Such as (partition@offset)', (r) => h('code', r.sample?.slice(0, 3).map((f) => `${f.partition}@${f.offset}`).join(', ')), 'wide'],
  ]);
}
