import { defineConfig } from 'vitest/config';
import { noSkips } from './test/support/no-skips.ts';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // Many suites start real processes, which crowd each other on a small machine.
    testTimeout: 60_000,
    hookTimeout: 120_000,
    maxWorkers: 2,
    reporters: process.env.CI === 'true' ? ['default', noSkips] : ['default'],
  },
});
