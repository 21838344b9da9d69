let load: NodeJS.Require | undefined;

/**
 * Loads a dependency when it is first needed, synchronously, since a preload cannot await.
 * Name its type at the call: `library<typeof import('yaml')>('yaml')`.
 */
export function library<Module>(name: string): Module {
  load ??= process.getBuiltinModule('node:module').createRequire(import.meta.url);
  return load(name) as Module;
}
