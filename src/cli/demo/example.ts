import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import type { RequestKind } from '../load/request.ts';
import { type Service, startService } from '../load/service.ts';

/** Named for the classes that the example's policy gives them. */
export const MIX = [
  { name: 'critical', share: 0.1, method: 'POST', path: '/reset' },
  { name: 'normal', share: 0.4, method: 'GET', path: '/password' },
  { name: 'low', share: 0.5, method: 'GET', path: '/suggestion' },
] as const satisfies readonly RequestKind[];

export interface Example {
  readonly framework: 'Express' | 'node:http';
  startBare(): Promise<Service>;
  startProtected(): Promise<Service & { readonly livePage: string }>;
}

/** The password service that ships with the package. Express does not, so it is used only where it is installed. */
export function passwordService(): Example {
  const require = createRequire(import.meta.url);
  const folder = join(dirname(require.resolve('spillway/package.json')), 'examples', 'password-service');
  const framework = isInstalled(require, 'express') ? 'Express' : 'node:http';
  const script = join(folder, framework === 'Express' ? 'server.js' : 'plain-server.js');
  const env = { PORT: '0', NODE_ENV: 'production' };
  return {
    framework,
    startBare: () => startService([script], { env }),
    async startProtected() {
      const service = await startService(['--require', require.resolve('spillway/register'), script], {
        env: { ...env, ADMIN_PORT: '0', SPILLWAY_POLICY: join(folder, 'spillway.yaml') },
      });
      return { ...service, livePage: await service.printed(/live page at (http:\S+\/)/) };
    },
  };
}

function isInstalled(require: NodeJS.Require, name: string): boolean {
  try {
    return Boolean(require.resolve(name));
  } catch {
    return false;
  }
}
