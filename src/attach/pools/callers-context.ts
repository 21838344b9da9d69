import { workContext, type WorkContext } from '../../platform/context.ts';

/** A library calls back in the context of whichever request opened the socket, or released the connection. */
export function inCallersContext<Args extends unknown[]>(
  callback: (...args: Args) => unknown,
): (...args: Args) => unknown {
  const context = workContext.getStore();
  return function (this: unknown, ...args) {
    if (workContext.getStore() === context) return callback.apply(this, args);
    return workContext.run(context as WorkContext, Reflect.apply, callback, this, args);
  };
}
