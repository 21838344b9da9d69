/** Replaces a method, and returns the function that puts it back, unless someone has wrapped it since. */
export function replaceMethod<Owner extends object, Name extends keyof Owner>(
  owner: Owner,
  name: Name,
  wrap: (original: Owner[Name]) => Owner[Name],
): () => void {
  const original = owner[name];
  const replacement = (owner[name] = wrap(original));
  return () => {
    if (owner[name] === replacement) owner[name] = original;
  };
}

/** Gives one object a method of its own, which its keys do not show. */
export function defineMethod(owner: object, name: string, method: (...args: never[]) => unknown): void {
  Object.defineProperty(owner, name, { value: method, writable: true, configurable: true });
}
