import { defineConfig } from 'vitest/config';

export default defineConfig({
  // Many suites start real processes, which crowd each other on a small machine.
  test: { include: ['test/**/*.test.ts'], testTimeout: 60_000, hookTimeout: 120_000, maxWorkers: 2 },
});
