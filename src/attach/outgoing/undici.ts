// Finds every copy of undici in the process, the one behind `fetch` included, without loading any.
import { replaceMethod } from '../replace-method.ts';
import type { OutgoingDependencies } from './call.ts';
import { hookDispatchers, type Dispatcher } from './dispatch.ts';

const GLOBAL_DISPATCHERS = ['undici.globalDispatcher.1', 'undici.globalDispatcher.2'];
const BASE_FILE = /undici[\\/]lib[\\/](dispatcher[\\/])?dispatcher-base\.js$/;

/**
 * Each copy sends all its requests through one method of one base class. The global dispatcher cannot serve
 * as the hook: apps replace it, or pass their own. Every dispatcher is an EventEmitter, though, so a copy that
 * loads later, or is bundled, shows itself when it constructs its first one.
 */
export function hookUndici(dependencies: OutgoingDependencies): () => void {
  const { EventEmitter } = process.getBuiltinModule('node:events');
  const { createRequire } = process.getBuiltinModule('node:module');
  const restores = new Map<Dispatcher, () => void>();
  let stopped = false;

  function adopt(candidate: unknown): void {
    try {
      const base = dispatcherBaseOf(candidate);
      if (!base || stopped || restores.has(base)) return;
      restores.set(base, hookDispatchers(base, dependencies));
    } catch (error) {
      dependencies.reporter.fault('outgoing-undici', error);
    }
  }

  for (const key of GLOBAL_DISPATCHERS) adopt(Reflect.get(globalThis, Symbol.for(key)));
  for (const [file, module] of Object.entries(createRequire(import.meta.url).cache)) {
    if (BASE_FILE.test(file)) adopt((module?.exports as { prototype?: unknown } | undefined)?.prototype);
  }
  const restoreInit = replaceMethod(
    EventEmitter as unknown as { init(this: object, options: unknown): void },
    'init',
    (original) =>
      function init(options) {
        original.call(this, options);
        // Most emitters are streams, which pass options, and this spares them the lookup.
        if (options === undefined && 'dispatch' in this) adopt(this);
      },
  );
  return () => {
    stopped = true;
    restoreInit();
    for (const restore of restores.values()) restore();
  };
}

/** Class names do not survive bundling, so the class is known by its members. */
function dispatcherBaseOf(candidate: unknown): Dispatcher | undefined {
  for (let link = candidate; typeof link === 'object' && link !== null; link = Object.getPrototypeOf(link)) {
    const parent: unknown = Object.getPrototypeOf(link);
    if (
      owns(link, 'dispatch', 'close', 'destroy', 'closed', 'destroyed') &&
      owns(parent, 'dispatch', 'close', 'destroy')
    ) {
      return link as Dispatcher;
    }
  }
  return undefined;
}

function owns(value: unknown, ...names: string[]): boolean {
  return value !== null && names.every((name) => Object.hasOwn(value as object, name));
}
