// Builds elements, and brings the page up to date with them. Strings only ever become text.

const svgTags = new Set(['svg', 'path', 'rect', 'title']);
const handlers = ['onclick', 'oninput', 'onchange'];

// h('a.brand', {href}, ...children). The attributes may be left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const node = svgTags.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  node.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (handlers.includes(name)) node[name] = value;
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).map(nodeOf));
  return node;
}

// What is left out keeps its place as empty text, so that its neighbours are patched and not replaced.
function nodeOf(child) {
  if (child instanceof Node) return child;
  const text = document.createTextNode('');
  text.textContent = child == null || child === false ? '' : String(child);
  return text;
}

// show changes only what differs, so focus, selection, scrolling and typed text outlive each refresh.
export function show(parent, ...children) {
  patchChildren(parent, children.flat(Infinity).map(nodeOf));
}

function patchChildren(parent, wanted) {
  const present = [...parent.childNodes];
  wanted.forEach((node, i) => (present[i] ? patch(present[i], node) : parent.append(node)));
  present.slice(wanted.length).forEach((node) => node.remove());
}

function patch(node, wanted) {
  if (node.nodeName !== wanted.nodeName) {
    node.replaceWith(wanted);
  } else if (node.nodeType === Node.TEXT_NODE) {
    if (node.textContent !== wanted.textContent) node.textContent = wanted.textContent;
  } else {
    for (const name of node.getAttributeNames()) {
      if (!wanted.hasAttribute(name) && name !== 'open') node.removeAttribute(name);
    }
    for (const { name, value } of wanted.attributes) {
      if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    }
    for (const name of handlers) node[name] = wanted[name];
    patchChildren(node, [...wanted.childNodes]);
  }
}
