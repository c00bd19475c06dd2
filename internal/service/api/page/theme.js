// The theme follows the system's until one is chosen.

const themes = ['auto', 'light', 'dark'];

function stored(action) {
  try {
    return action(localStorage);
  } catch {
    return null; // a browser may refuse storage
  }
}

export function offerThemes(button) {
  let theme;
  const use = (name) => {
    theme = document.documentElement.dataset.theme = themes.includes(name) ? name : 'auto';
    button.textContent = `Theme: ${theme}`;
  };
  use(stored((storage) => storage.getItem('weir-theme')));
  button.onclick = () => {
    use(themes[themes.indexOf(theme) + 1]);
    stored((storage) => storage.setItem('weir-theme', theme));
  };
}
