// Small SVG plots. Each is drawn in a box of 100 by 100 and stretched, and its figures are also there as text.

import { h } from './dom.js';
import { clock, count, duration, headroom, number } from './format.js';
import { known } from './parts.js';

const svg = (style, label, ...shapes) =>
  h(`svg.${style}`, { viewBox: '0 0 100 100', preserveAspectRatio: 'none', ...(label ? { role: 'img', 'aria-label': label } : { 'aria-hidden': true }) }, ...shapes);

const rect = (style, x, width, y = 0, ...children) => h(`rect.${style}`, { x, width, y, height: 100 - y }, ...children);

// line takes points as [time, value], oldest first. It breaks where a value is unknown.
// Its scale reaches at least to floor, so that a trifle does not look like a spike.
export function line(points, { spell = number, fromZero = true, floor = 0, readable = false } = {}) {
  const values = points.map(([, value]) => value).filter((value) => value != null);
  const least = Math.min(...values), most = Math.max(...values);
  const low = fromZero ? Math.min(least, 0) : least, height = Math.max(most - low, floor) * 1.1;
  const times = points.map(([time]) => new Date(time).getTime());
  const x = (i) => Number((((times[i] - times[0]) / (times.at(-1) - times[0] || 1)) * 100).toFixed(2));
  const y = (value) => (height ? (100 - ((value - low) / height) * 100).toFixed(1) : fromZero ? 100 : 50);
  let stroke = '', area = '', dots = '';
  points.forEach(([, value], i) => {
    if (value == null) return;
    const at = `${x(i)} ${y(value)}`, first = points[i - 1]?.[1] == null, last = points[i + 1]?.[1] == null;
    stroke += `${first ? 'M' : 'L'}${at}`;
    if (first && last) dots += `M${at}h0`;
    area += `${first ? `M${x(i)} 100` : ''}L${at}${last ? 'V100Z' : ''}`;
  });
  const width = 100 / points.length;
  return svg('plot', values.length ? `between ${spell(least)} and ${spell(most)}` : 'unknown',
    h('path.area', { d: area }), h('path.stroke', { d: stroke }), h('path.stroke.dot', { d: dots }),
    readable && points.map(([time, value], i) => rect('slot', x(i) - width / 2, width, 0, h('title', `${clock(time)}: ${spell(value) ?? 'unknown'}`))));
}

// trend is a figure as it is now, above how it has gone.
export function trend(title, now, aside, points, { spell = number, floor, readable, lowIsWorse } = {}) {
  const values = points.map(([, value]) => value).filter((value) => value != null);
  const worst = lowIsWorse ? `low ${spell(Math.min(...values))}` : `peak ${spell(Math.max(...values))}`;
  return h('figure.trend',
    h('figcaption', h('span.quiet', title), h('span.figure', known(now), ' ', h('small', now != null && aside))),
    line(points, { spell, floor, readable }),
    h('div.axis', h('span', points.length > 0 && `since ${clock(points[0][0])}`), h('span', values.length > 0 && worst)));
}

// vitals are the rate, lag and headroom of a pipeline or a watched consumer.
export function vitals(now, history, tall) {
  const of = (field) => history.map((sample) => [sample.time, sample[field]]);
  const limit = now.headroom_seconds != null && `left${now.headroom_limit ? `, by ${now.headroom_limit}` : ''}`;
  return h(`div.trends.${tall ? 'tall' : ''}`,
    trend('Rate', number(now.consumed_per_second), 'records a second', of('consumed_per_second'), { readable: tall }),
    trend('Lag', duration(now.lag_seconds), now.lag_records != null && `${count(now.lag_records)} waiting`, of('lag_seconds'), { spell: duration, floor: 10, readable: tall }),
    trend('Headroom', headroom(now), limit, of('headroom_seconds'), { spell: duration, readable: tall, lowIsWorse: true }));
}

// bars takes {share, tone, label}, oldest first, and keeps the newest at the right.
export function bars(list, label) {
  const places = Math.max(list.length, 30), width = 100 / places;
  return svg('plot', label, list.map(({ share, tone, label: title }, i) => {
    const x = (places - list.length + i) * width;
    return [rect(`fill.${tone}`, x, width * 0.72, 100 - share * 100), rect(`wash.${tone}`, x, width * 0.72, 0, h('title', title))];
  }));
}

export const meter = (share) => svg('meter', null, rect('track', 0, 100), rect('fill', 0, share > 0 ? Math.max(share * 100, 2) : 0));

// box draws a range as a line, its middle part as a box, and its centre as a tick.
export function box(low, from, centre, to, high, label) {
  const x = (value) => Math.min(Math.max(((value - low) / (high - low)) * 100, 0), 100) || 0;
  return svg('box', label, h('title', label), h('rect.track', { x: 0, width: 100, y: 40, height: 20 }),
    h('rect.fill', { x: x(from), width: x(to) - x(from), y: 25, height: 50 }), h('path.stroke', { d: `M${x(centre)} 0V100` }));
}
