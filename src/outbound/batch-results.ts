import { isError } from '../base/errors.ts';

interface Caller<Result> {
  resolve(result: Result): void;
  reject(error: unknown): void;
}

/** Gives each caller its slot. It throws first if the slots cannot be matched, so that nobody gets another's result. */
export function deliverResults<Result>(name: string, callers: readonly Caller<Result>[], results: unknown): void {
  if (results !== undefined && !(Array.isArray(results) && results.length === callers.length)) {
    const given = Array.isArray(results) ? `an array of ${results.length}` : 'something other than an array';
    throw new TypeError(
      `${name} was called with ${callers.length} item(s) and returned ${given}. ` +
        'Return one result or Error for each item, in the same order, or return nothing.',
    );
  }
  for (let index = 0; index < callers.length; index++) {
    const result: unknown = results?.[index];
    if (isError(result)) callers[index]!.reject(result);
    else callers[index]!.resolve(result as Result);
  }
}
