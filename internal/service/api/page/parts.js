// The pieces that every view is made of.

import { h } from './dom.js';
import { count } from './format.js';

export const known = (text) => text ?? h('span.unknown', 'unknown');

const tones = {
  good: ['running', 'caught-up', 'done', 'passed', 'fresh', 'working'],
  note: ['behind', 'catching-up'],
  warn: ['retrying', 'falling-behind', 'stalled', 'failed', 'stale', 'incomplete'],
  bad: ['failing', 'held', 'lost'],
};

export const toneOf = (state) => Object.keys(tones).find((tone) => tones[tone].includes(state)) ?? 'idle';

export const badge = (state) => h(`span.badge.${toneOf(state)}`, state.replaceAll('-', ' '));

export const link = (kind, name, text = name) => h('a', { href: `#/${kind}/${encodeURIComponent(name)}` }, text);

export const empty = (...text) => h('p.empty', ...text);

export const section = (title, aside, ...body) => h('section', h('div.row', h('h2', title), h('span.quiet', aside)), ...body);

export const heading = (name, state, ...about) =>
  h('div.stack', h('nav.quiet', h('a', { href: '#/' }, '← Overview')), h('div.row', h('h1', name), badge(state), h('span.quiet.end', ...about)));

export const thisPod = 'this pod';

export function scopeOf({ scope, caught_up }) {
  if (scope !== 'group') return thisPod;
  return caught_up ? 'the whole group' : 'the whole group, but incomplete until the results topic is read';
}

// pending stands in for a reply that is not there, and is null for one that is.
export function pending(reply) {
  if (!reply) return empty('Loading…');
  return reply.error ? empty(`Unknown: ${reply.error}.`) : null;
}

// table takes columns as [heading, cell of an item, class]. It draws a page of rows, and a button for more.
export function table(view, label, items, columns, page = 20) {
  const shown = view.rows[label] ?? page;
  const more = () => view.set({ rows: { ...view.rows, [label]: shown + Math.max(page, 50) } });
  return h('div.stack',
    h('div.card.scroll', { tabindex: 0, role: 'region', 'aria-label': label },
      h('table',
        h('thead', h('tr', columns.map(([title, , style]) => h(style === 'number' ? 'th.number' : 'th', { scope: 'col' }, title)))),
        h('tbody', items.slice(0, shown).map((item) => h('tr', columns.map(([title, cell, style = '']) => h(`td.${style}`, { 'data-label': title }, known(cell(item))))))))),
    items.length > shown && h('div.row', h('button', { type: 'button', onclick: more }, 'Show more'), h('span.quiet', `${count(shown)} of ${count(items.length)}`)));
}
