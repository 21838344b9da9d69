// A case is a scenario and its bars. Each is played with both controllers, over many seeds.
export const SEEDS = 20;

export const above = (bound) => ({ text: `> ${bound}`, holds: (value) => value > bound });
export const below = (bound) => ({ text: `< ${bound}`, holds: (value) => value < bound });
export const exactly = (bound) => ({ text: `= ${bound}`, holds: (value) => value === bound });

/** `seeds` is lower only for scenarios that take long to play. */
export function simulated(name, scenario, parameters, bars, seeds = SEEDS) {
  const shown = Object.entries(parameters).map(([key, value]) => `${key} ${value?.name ?? value}`);
  return { name: shown.length > 0 ? `${name} (${shown.join(', ')})` : name, play: (options) => scenario(options, parameters), bars, seeds };
}

/** One line for each bar that a seed misses. */
export function misses({ play, bars, seeds }, controller) {
  return Array.from({ length: seeds }, (_, index) => index + 1).flatMap((seed) => {
    const result = play({ controller, seed });
    return Object.entries(bars)
      .filter(([figure, bar]) => !bar.holds(result[figure]))
      .map(([figure, bar]) => `seed ${seed}: ${figure} ${result[figure]?.toPrecision(3)} is not ${bar.text}`);
  });
}
