// Asks weir. Paths are relative, so the page also works under a proxy's prefix.

// With this header weir answers a stale token without a prompt, which the next poll would cut short.
const headers = { 'X-Requested-With': 'weir-page' };

export const path = (parts, ...names) => String.raw(parts, ...names.map(encodeURIComponent));

// exact keeps the digits of a 64-bit key or offset, where the browser can.
function exact(_, value, context) {
  const rounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return rounded && JSON.rawJSON && /^-?\d+$/.test(context?.source) ? JSON.rawJSON(context.source) : value;
}

export async function get(route, { keepDigits = false } = {}) {
  let response, text;
  try {
    response = await fetch(new URL(`api/v1/${route}`, location.origin + location.pathname), { headers, signal: AbortSignal.timeout(8000) });
    text = await response.text();
  } catch (error) {
    throw new Error(error.name === 'TimeoutError' ? 'weir has not answered in 8 seconds' : 'weir cannot be reached');
  }
  let body;
  try {
    body = JSON.parse(text, keepDigits ? exact : undefined);
  } catch {
    throw new Error(`something other than weir answered, with status ${response.status}`);
  }
  if (response.status === 401) throw Object.assign(new Error('the token is no longer accepted'), { remedy: 'Reload the page, and give the new token as the password.' });
  if (!response.ok) throw new Error(body.error ?? `weir answered with status ${response.status}`);
  return body;
}

// attempt turns a failure into {error}, so that one part of the page does not take down the rest.
export const attempt = (promise) => promise.catch((error) => ({ error: error.message }));
