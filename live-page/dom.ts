export type Content = Node | string;

/** Strings become text nodes and nothing here parses markup, so a route's name cannot become part of the page. */
export function element(tag: string, className: string, ...content: Content[]): HTMLElement {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...content);
  return made;
}

export function byId(id: string): HTMLElement {
  return document.getElementById(id)!;
}

/** Leaves equal text alone, so that a selection survives and a screen reader does not repeat itself. */
export function setText(target: HTMLElement, text: string): void {
  if (target.textContent !== text) target.textContent = text;
}

/** `color` names a custom property in page.css. */
export function colored(target: HTMLElement, color: string): HTMLElement {
  target.style.setProperty('--color', `var(--${color})`);
  return target;
}
