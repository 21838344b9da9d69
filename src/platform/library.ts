/** The build defines it, with a loader for each library in dist/. Run from source, the packages themselves serve. */
declare const bundledLibraries: Readonly<Record<string, () => unknown>> | undefined;

let load: NodeJS.Require | undefined;

/**
 * Loads a dependency when it is first needed, synchronously, since a preload cannot await.
 * Name its type at the call, `library<typeof import('yaml')>('yaml')`, and list it in scripts/build-libraries.mjs.
 */
export function library<Module>(name: string): Module {
  if (typeof bundledLibraries === 'object' && name in bundledLibraries) return bundledLibraries[name]!() as Module;
  load ??= process.getBuiltinModule('node:module').createRequire(import.meta.url);
  return load(name) as Module;
}
