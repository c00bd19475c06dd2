// Decides what is wrong, from the overview. A problem is {tone, kind, name, title, cause, remedy, where, id, since}.

import { clip, clock, count, duration, number, percent, plural, sum } from './format.js';

const lateAfter = 300, behindAfter = 60, littleHeadroom = 3600, manyDeadLetters = 0.01;
const awaited = ['no-rate-yet', 'not-read-yet'];
const order = ['bad', 'warn', 'note'];

export function problemsOf(overview, group) {
  const about = (kind, name, problems) => [...problems].map((problem) => ({ kind, name, ...problem }));
  return [
    ...overview.pipelines.flatMap((p) => about('pipeline', p.status.name, [...ofDelivery(p), ...(p.status.state === 'paused' ? [] : ofQuality(p))])),
    ...overview.checks.flatMap((c) => about('check', c.status.name, ofCheck(c))),
    ...overview.watches.flatMap((w) => about('watch', w.name, ofWatch(w))),
    ...overview.destinations.flatMap((d) => about(null, `Results to ${d.destination}`, ofDestination(d))),
    ...about(null, 'The config', ofReload(overview.reload)),
    ...(group?.pods ?? []).filter((pod) => !pod.self).flatMap((pod) => about(null, `Pod ${podName(pod)}:`, ofPod(pod))),
    ...about(null, 'The other pods', group?.unlisted ? [{ tone: 'warn', title: 'are unknown', ...group.unlisted }] : []),
  ].sort((a, b) => order.indexOf(a.tone) - order.indexOf(b.tone));
}

export const podName = ({ name, address }) => (address ? `${name}@${address}` : name);

function* ofReload({ succeeded, time, cause, remedy }, title = 'cannot be reloaded') {
  if (!succeeded) yield { tone: 'bad', title, since: time, cause, remedy };
}

function* ofPod({ status, unknown }) {
  if (!status) return yield { tone: 'warn', title: 'its state is unknown', ...unknown };
  yield* ofReload(status.reload, 'its config cannot be reloaded');
  for (const { name, troubles, trouble } of [...status.pipelines, ...status.checks]) {
    yield* (troubles ?? [trouble]).filter(Boolean).map((t) => ofTrouble(t, `${name} is held`, `${name} is retrying`));
  }
  yield* status.checks.filter((c) => c.error).map((c) => ofQueryError(c.error, `${c.name} has a query that errs`));
}

function ofTrouble(t, held = 'is held', retrying = 'is retrying') {
  const where = [t.output && `output ${t.output}`, t.table && `table ${t.table}`, t.topic && `topic ${t.topic}`, t.partitions && `partitions ${clip(t.partitions.join(', '), 80)}`];
  return {
    tone: t.held ? 'bad' : 'warn', title: t.held ? held : retrying, id: t.error, since: t.since, cause: t.cause, where: where.filter(Boolean).join(' · '),
    remedy: t.remedy ?? (t.held ? 'Mend the cause.' : 'Nothing, unless it lasts: then look at the service that the cause names.'),
    then: t.held && 'weir resumes by itself, and reloads a changed config.',
  };
}

// A pipeline that uses load jobs lets records wait for an interval, and for two after a rebalance.
function* ofLag(lag, remedy, loadSeconds = 0) {
  const cause = `The oldest unread record is ${duration(lag.lag_seconds)} old.`;
  if (lag.lag_seconds >= behindAfter + Math.min(2 * loadSeconds, (lag.headroom_seconds ?? 0) / 2) && lag.headroom_seconds != null && lag.headroom_seconds < Math.max(littleHeadroom, lag.lag_seconds)) {
    const title = lag.headroom_seconds > 0 ? `can lose data in ${duration(lag.headroom_seconds)}` : 'can lose data at any moment';
    yield { tone: 'bad', title, cause, remedy: `Raise the source's retention now, to gain time. ${remedy}` };
  } else if (lag.lag_seconds >= lateAfter + 2 * loadSeconds) {
    yield { tone: 'warn', title: `is ${duration(lag.lag_seconds)} behind`, cause, remedy };
  }
}

function* ofGaps(gaps, title) {
  const gap = gaps?.find((g) => !awaited.includes(g.reason) && g.figure !== 'catch_up_seconds');
  if (!gap) return;
  const [, cause = gap.detail, remedy] = gap.detail.match(/^(.*); (.*)$/s) ?? [];
  yield { tone: 'warn', title, id: gap.reason, cause, remedy };
}

function* ofDelivery({ status, lag, unknown }) {
  const troubled = status.troubles.length > 0;
  yield* status.troubles.map((t) => ofTrouble(t));
  for (const { topic, lost } of status.topics.filter((t) => t.lost > 0)) {
    yield {
      tone: 'bad', title: `has lost up to ${plural(lost, 'record')}`, where: `topic ${topic}`, cause: 'Kafka deleted them before weir read them. The log has their offsets.',
      remedy: "Have the producer send them again, and raise the topic's retention.",
    };
  }
  if (status.state === 'paused') {
    yield { tone: 'note', title: 'is paused', cause: 'The config says `paused: true`.', remedy: 'Remove that key to resume.' };
    yield* ofLag(lag, 'Resume the pipeline.');
    return;
  }
  yield* ofLag(lag, troubled ? 'Mend what holds the pipeline up.' : 'If the lag is not falling, add pods, up to one for each partition.', status.load_seconds);
  if (!troubled && status.partitions.length > 0) yield* ofGaps(unknown, 'cannot measure its headroom');
  for (const { output, subject, version, refused } of status.targets?.filter((t) => t.refused) ?? []) {
    yield {
      tone: 'warn', title: `refuses version ${refused.version} of ${subject}`, id: refused.error, cause: refused.cause, remedy: refused.remedy,
      where: `output ${output}${version ? `, which writes version ${version}` : ''}`,
    };
  }
}

export function driftOf({ measure, column, value, low, high }) {
  const spell = measure.endsWith('_rate') ? percent : number;
  return `${column ? `The ${measure.replace('_', ' ')} of ${column}` : 'The volume'} is ${spell(value)}; its usual range is ${spell(low)} to ${spell(high)}.`;
}

function* ofQuality({ status, history, bad_records, freshness, max_age_seconds, scope }) {
  const minute = history.slice(-30);
  const dead = sum(minute, (s) => s.dead_letters_per_second), share = dead / (dead + sum(minute, (s) => s.written_per_second));
  const latest = bad_records.toSorted((a, b) => new Date(b.last) - new Date(a.last))[0];
  if (share >= manyDeadLetters && latest) {
    yield {
      tone: 'warn', title: `sends ${percent(share)} of its rows to the dead letters`, id: latest.error, cause: latest.example?.reason,
      remedy: 'Look at them with `weir dead-letters list`. Once the cause is mended, run `weir dead-letters replay`.',
    };
  }
  for (const { topic, stale, age_seconds, drift } of freshness) {
    if (scope !== 'group' && !status.partitions.some((p) => p.topic === topic)) continue; // another pod reads it
    if (stale) {
      yield {
        tone: 'warn', title: 'has stale data', where: `topic ${topic}`, cause: `There has been no newer event for ${duration(age_seconds)}, and max_age is ${duration(max_age_seconds)}.`,
        remedy: 'If the pipeline has no lag, look at the producer.',
      };
    }
    if (drift?.length) {
      const cause = drift.slice(0, 3).map(driftOf).join(' ') + (drift.length > 3 ? ` And ${count(drift.length - 3)} more.` : '');
      yield { tone: 'note', title: 'has drifted', where: `topic ${topic}`, cause, remedy: 'Ask whether the producer has changed. Drift stops no delivery.' };
    }
  }
}

const errorOf = (value) => typeof value?.error === 'string' && Object.keys(value).every((name) => name === 'error' || name === 'weir') && value.error;
const ofQueryError = (cause, title) => ({ tone: 'bad', title, cause, remedy: 'Mend the query or its source. Until then the check judges nothing.' });

function* ofCheck({ status, results: [newest] }) {
  if (status.trouble) yield ofTrouble(status.trouble);
  const error = status.error ?? (status.state === 'standby' && errorOf(newest?.value));
  if (error) yield ofQueryError(error, 'has a query that errs');
  if (newest?.value.weir?.passed === false) {
    yield {
      tone: 'warn', title: 'has failed', where: `the window from ${clock(newest.time)}`, cause: `Its result does not meet \`${status.expect}\`.`,
      remedy: 'Open the check for its figures, and look at what writes its source.',
    };
  }
  if (status.min_matched != null && newest?.value.passed === false) {
    const { miss, total, matched_ratio } = newest.value;
    yield {
      tone: 'warn', title: 'has failed', where: `the window from ${clock(newest.time)}`,
      cause: `It missed ${count(miss)} of ${plural(total, 'record')}: ${percent(matched_ratio)} matched, and min_matched is ${percent(status.min_matched)}.`,
      remedy: 'Open the check for the keys that are missing, and look at what writes its target.',
    };
  }
}

function* ofWatch(reading) {
  if (reading.state === 'lost') {
    yield { tone: 'bad', title: 'has lost data', cause: 'Data was deleted before this consumer read it.', remedy: 'Tell its owner, who must move it past the gap and load that range again.' };
    return;
  }
  yield* ofLag(reading, reading.members === 0 ? 'The group has no members: start the consumer.' : "Tell the consumer's owner.");
  yield* ofGaps(reading.unknown, 'cannot be measured in full');
}

function* ofDestination({ trouble, read_back }) {
  if (trouble) yield ofTrouble(trouble, 'are held', 'cannot be written');
  if (read_back?.trouble) yield ofTrouble(read_back.trouble, 'cannot be read back', 'cannot be read back');
}
