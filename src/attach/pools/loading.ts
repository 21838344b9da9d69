// Sees libraries as they load.
//
// require-in-the-middle would add about 4 ms to start-up, and misses a file that an ES module imports.
// `Module.prototype.load` runs once for each CommonJS file, whoever asks for it, and before any tracer sees the file.
import { guarded, type Reporter } from '../../base/reporter.ts';
import { replaceMethod } from '../replace-method.ts';

export interface Library {
  readonly name: string;
  /** Relative to the package's folder. */
  readonly files: readonly string[];
  /** The known versions are those from `from` up to, and without, the major version `belowMajor`. */
  readonly from: string;
  readonly belowMajor: number;
  readonly exportName?: string;
}

export interface LoadListener {
  readonly library: Library;
  loaded(prototype: object): void;
}

interface Loader {
  readonly prototype: { load(this: NodeJS.Module, filename: string): unknown };
  readonly _cache: Record<string, NodeJS.Module | undefined>;
}

/** Tells each listener of every copy of its library, loaded already or later. Returns the function that stops it. */
export function onLoad(listeners: readonly LoadListener[], reporter: Reporter): () => void {
  const loader = process.getBuiltinModule('node:module') as unknown as Loader;
  const targets = listeners.flatMap((listener) =>
    listener.library.files.map((file) => {
      const path = `${listener.library.name}/${file}`;
      return { listener, file, ending: process.platform === 'win32' ? path.replaceAll('/', '\\') : path };
    }),
  );
  let stopped = false;

  function inspect(filename: string, module: NodeJS.Module): void {
    for (const { listener, file, ending } of targets) {
      if (!filename.endsWith(ending)) continue;
      guarded(reporter, 'pool-hook', () => {
        const { library } = listener;
        if (!isKnown(library, filename.slice(0, -file.length))) return;
        listener.loaded((library.exportName ? module.exports[library.exportName] : module.exports).prototype);
      });
    }
  }

  for (const [filename, module] of Object.entries(loader._cache)) if (module?.loaded) inspect(filename, module);
  const restore = replaceMethod(
    loader.prototype,
    'load',
    (load) =>
      function (filename) {
        const result = load.call(this, filename);
        if (!stopped) inspect(String(filename), this);
        return result;
      },
  );
  return () => {
    stopped = true;
    restore();
  };
}

function isKnown({ name, from, belowMajor }: Library, folder: string): boolean {
  const { existsSync, readFileSync } = process.getBuiltinModule('node:fs');
  const path = `${folder}package.json`;
  // The app's own folder can have a library's name.
  if (!existsSync(path)) return false;
  const found = JSON.parse(readFileSync(path, 'utf8')) as { name?: string; version?: string };
  const version = ordinal(found.version ?? '');
  return found.name === name && version >= ordinal(from) && version < ordinal(`${belowMajor}.0.0`);
}

/** NaN for a prerelease, which is therefore never known. */
function ordinal(version: string): number {
  return version.split('.').reduce((sum, part) => sum * 10_000 + Number(part), 0);
}
