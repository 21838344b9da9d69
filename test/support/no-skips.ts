/** A Vitest reporter for CI, where a skipped test means that something was not installed. */
export const noSkips = {
  onTestRunEnd(modules) {
    const skipped = modules.flatMap((module) => [...module.children.allTests('skipped')]);
    if (skipped.length === 0) return;
    console.error(`Under CI, no test may be skipped:\n${skipped.map((test) => `  ${test.fullName}`).join('\n')}`);
    process.exitCode = 1;
  },
};
