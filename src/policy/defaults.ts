import type { Policy } from './policy.ts';

/** What applies with no policy, and to every key that a policy leaves out. */
export const DEFAULT_POLICY: Policy = {
  mode: 'enforce',
  controller: 'aimd',
  targets: { memory: { share: 0.85 } },
  queue: { maxLength: 10_000, maxWaitMs: 5000 },
  trustedProxies: [],
  caller: {},
  corsOrigins: [],
  routes: [],
  limits: [],
  outbound: [],
  log: { format: 'text', level: 'info' },
};

export const MODES = ['enforce', 'shadow', 'off'] as const;

/** The name under which a policy with no `follow` is published, and what `follow: true` stands for. */
export const DEFAULT_FOLLOW = 'default';
