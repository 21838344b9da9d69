// The load generator of `spillway capacity` and `spillway demo`, for plain JavaScript. See src/cli/load for the options.
import { importSource } from './source.mjs';

export const { runLoad, runPhases, measureThroughput, startService, formatNumber, formatPercent, formatTable } =
  await importSource('cli/load/open-loop.ts', 'cli/load/closed-loop.ts', 'cli/load/service.ts', 'cli/format.ts');
