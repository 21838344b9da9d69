// A case is a scenario and its bars. Each is played over many seeds, which take turns between the controllers.
import { expect, test } from 'vitest';

export const above = (bound) => ({ text: `> ${bound}`, holds: (value) => value > bound });
export const below = (bound) => ({ text: `< ${bound}`, holds: (value) => value < bound });
export const exactly = (bound) => ({ text: `= ${bound}`, holds: (value) => value === bound });

export const runs = (count) =>
  Array.from({ length: count }, (_, index) => ({ seed: index + 1, controller: index % 2 === 0 ? 'aimd' : 'pid' }));

/**
 * `seeds` is lower only for scenarios that take long to play. `mayMiss` is how many seeds are known to miss a bar:
 * docs/control.md lists those weaknesses.
 */
export function simulate(name, scenario, parameters, bars, { seeds = 20, mayMiss = 0 } = {}) {
  const shown = Object.entries(parameters).map(([key, value]) => `${key} ${value?.name ?? value}`);
  test(shown.length > 0 ? `${name} (${shown.join(', ')})` : name, { timeout: 180_000 }, () => {
    const misses = runs(seeds).flatMap((run) => {
      const result = scenario(run, parameters);
      const missed = Object.entries(bars)
        .filter(([figure, bar]) => !bar.holds(result[figure]))
        .map(([figure, bar]) => `${figure} ${result[figure]} is not ${bar.text}`);
      return missed.length > 0 ? [`seed ${run.seed}, ${run.controller}: ${missed.join(', ')}`] : [];
    });
    expect(misses.length, misses.join('\n')).toBeLessThanOrEqual(mayMiss);
  });
}
