// The first view: what is wrong, and then everything in brief.

import { problemList, verdictOf } from './attention.js';
import { checkCards } from './checks.js';
import { h } from './dom.js';
import { bytes, clip, count, plural, sum } from './format.js';
import { badge, link, section, table, thisPod, toneOf } from './parts.js';
import { nowOf, partitionsOf } from './pipeline.js';
import { vitals } from './plots.js';
import { watchTable } from './watches.js';

export const loads = {};

export function draw(view) {
  const { pipelines, checks, watches, destinations } = view.overview;
  const [tone, verdict] = verdictOf(view);
  const rank = ({ status }) => ['held', 'retrying', 'starting', 'running'].indexOf(status.state);
  return [
    h('section', h(`h1.verdict.${tone}`, verdict), problemList(view, view.problems)),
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
