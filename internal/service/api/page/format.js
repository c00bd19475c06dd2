// Spells figures. Each function gives null for null, which known() shows as "unknown".

const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const few = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const timeOfDay = new Intl.DateTimeFormat('en-GB', { timeStyle: 'medium' });
const dayAndTime = new Intl.DateTimeFormat('en-GB', { dateStyle: 'medium', timeStyle: 'medium' });

const orNull = (spell) => (value, ...more) => (value == null || Number.isNaN(value) ? null : spell(value, ...more));

export const count = orNull((n) => whole.format(n));

export const plural = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;

export const number = orNull((n) => {
  const size = Math.abs(n);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return n.toExponential(2);
  return size >= 100 ? whole.format(n) : few.format(n);
});

// percent never rounds to none or all.
export const percent = orNull((share) => {
  if (share > 0 && share < 0.001) return '<0.1%';
  if (share < 1 && share > 0.999) return '>99.9%';
  return `${Number((share * 100).toFixed(1))}%`;
});

export const duration = orNull((seconds) => {
  if (seconds > 0 && seconds < 1) return `${Math.ceil(seconds * 1000)}ms`;
  const s = Math.max(Math.round(seconds), 0);
  for (const [size, unit, smaller, smallerUnit] of [[86400, 'd', 3600, 'h'], [3600, 'h', 60, 'm'], [60, 'm', 1, 's']]) {
    const rest = Math.floor((s % size) / smaller);
    if (s >= size) return `${Math.floor(s / size)}${unit}${rest ? ` ${rest}${smallerUnit}` : ''}`;
  }
  return `${s}s`;
});

export const bytes = orNull((n) => {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 3);
  return `${number(n / 1024 ** power)} ${['B', 'KiB', 'MiB', 'GiB'][power]}`;
});

export const clock = orNull((time) => {
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return String(time);
  return (date.toDateString() === new Date().toDateString() ? timeOfDay : dayAndTime).format(date);
});

// age takes weir's own time as now, since the browser's clock may be off.
export const age = (time, now) => Math.max(Math.round((new Date(now) - new Date(time)) / 1000), 0);

export const headroom = (figures) => (figures.headroom_seconds == null && figures.headroom_limit === 'none' ? 'unlimited' : duration(figures.headroom_seconds));

export const clip = (text, most = 300) => (text.length > most ? `${text.slice(0, most)}…` : text);

export const sum = (list, of) => list.reduce((total, item) => total + of(item), 0);
