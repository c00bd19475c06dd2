// The first view: what is wrong, and then everything in brief.

import { problemList, verdictOf } from './attention.js';
import { checkCards } from './checks.js';
import { h } from './dom.js';
import { bytes, clip, count, duration, plural, sum } from './format.js';
import { badge, link, section, table, thisPod, toneOf } from './parts.js';
import { nowOf, partitionsOf } from './pipeline.js';
import { vitals } from './plots.js';
import { podName } from './problems.js';
import { watchTable } from './watches.js';

export const loads = {};

export function draw(view) {
  const { pipelines, checks, watches, destinations } = view.overview;
  const [tone, verdict] = verdictOf(view);
  const rank = ({ status }) => ['held', 'retrying', 'starting', 'paused', 'running'].indexOf(status.state);
  return [
    h('section', h(`h1.verdict.${tone}`, verdict), problemList(view, view.problems)),
    view.group?.pods.length > 1 && section('Pods', 'all that share a consumer group with this one', podTable(view, view.group.pods)),
    pipelines.length > 0 && section('Pipelines', `${thisPod}'s partitions`, pipelines.toSorted((a, b) => rank(a) - rank(b)).map(pipelineCard)),
    checks.length > 0 && section('Checks', null, checkCards(checks)),
    watches.length > 0 && section('Watched consumers', 'all of their partitions', watchTable(view, watches)),
    destinations.length > 0 && section('Destinations of results', thisPod, destinationTable(view, destinations)),
  ];
}

function pipelineCard(p) {
  const { name, state, topics, outputs } = p.status;
  const from = topics.length > 3 ? plural(topics.length, 'topic') : topics.map((t) => t.topic).join(', ') || 'no topic yet';
  const bad = sum(p.bad_records, (b) => b.count);
  return h(`article.card.stack.${state === 'running' ? '' : toneOf(state)}`,
    h('div.row', h('h3', link('pipeline', name)), badge(state),
      h('span.quiet', `${from} → ${clip(outputs.join(', '), 80) || 'profiles only'}`),
      h('span.quiet.end', partitionsOf(p.status), bad > 0 && ` · ${plural(bad, outputs.length ? 'dead letter' : 'bad record')}`)),
    vitals(nowOf(p), p.history, false));
}

function podTable(view, pods) {
  const rows = pods.flatMap((pod) => (pod.status?.pipelines.length ? pod.status.pipelines.map((p) => ({ pod, p })) : [{ pod }]));
  const lagOf = (p, spell) => (p?.partitions.length && p.partitions.every((each) => each.lag_records != null) ? spell(p) : '');
  return table(view, 'Pods', rows, [
    ['Pod', ({ pod }) => [podName(pod), pod.self && h('small', thisPod)], 'long'],
    ['Pipeline', ({ p }) => p?.name ?? ''],
    ['State', ({ pod, p }) => badge(p?.state ?? (pod.status ? 'running' : 'unknown'))],
    ['Partitions', ({ p }) => clip(p?.partitions.map((each) => `${each.topic}/${each.partition}`).join(', ') ?? '', 80), 'long'],
    ['Lag', ({ p }) => lagOf(p, () => count(p.lag_records)), 'number'],
    ['Behind', ({ p }) => lagOf(p, () => duration(p.lag_seconds)), 'number'],
  ]);
}

function destinationTable(view, destinations) {
  const stateOf = (d) => {
    const trouble = d.trouble ?? d.read_back?.trouble;
    if (trouble) return trouble.held ? 'held' : 'retrying';
    return d.written > 0 ? 'working' : 'nothing sent yet';
  };
  return table(view, 'Destinations of results', destinations, [
    ['Destination', (d) => [d.destination, d.last_refusal && h('small', `Last refusal: ${d.last_refusal.cause}`)], 'long'],
    ['State', (d) => badge(stateOf(d))],
    ['Written', (d) => count(d.written), 'number'],
    ['Waiting', (d) => bytes(d.queued_bytes), 'number'],
    ['Dropped', (d) => count(d.dropped), 'number'],
    ['Refused', (d) => count(d.refused), 'number'],
  ]);
}
