import { runtime } from './runtime.ts';

const { env } = process;
// Children inherit the preload through NODE_OPTIONS, and may start in another folder.
if (env.SPILLWAY_POLICY?.trim())
  env.SPILLWAY_POLICY = process.getBuiltinModule('node:path').resolve(env.SPILLWAY_POLICY.trim());

try {
  runtime.preload();
} catch (error) {
  if (!(error instanceof runtime.PolicyError)) throw error;
  // The operator needs the line of the policy, not of this package.
  process.getBuiltinModule('node:fs').writeSync(2, `spillway: ${error.message}\n`);
  process.exit(1);
}
