import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { type Service, startService } from '../load/service.ts';

const require = createRequire(import.meta.url);

export interface Example {
  startBare(): Promise<Service>;
  startProtected(): Promise<Service & { readonly livePage: string }>;
}

/** A service in the package's `examples` folder, with the policy that is beside it. */
export function example(name: string, file: string, variables: NodeJS.ProcessEnv = {}): Example {
  const folder = join(dirname(require.resolve('spillway/package.json')), 'examples', name);
  const script = join(folder, file);
  const env = { PORT: '0', NODE_ENV: 'production', ...variables };
  return {
    startBare: () => startService([script], { env }),
    async startProtected() {
      const service = await startService(['--require', require.resolve('spillway/register'), script], {
        env: { ...env, ADMIN_PORT: '0', SPILLWAY_POLICY: join(folder, 'spillway.yaml') },
      });
      return { ...service, livePage: await service.printed(/live page at (http:\S+\/)/) };
    },
  };
}

/** The examples use packages that Spillway does not depend on. */
export function isInstalled(name: string): boolean {
  try {
    return Boolean(require.resolve(name));
  } catch {
    return false;
  }
}
