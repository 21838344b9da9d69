// Bundles src/config/readers.ts with its libraries, and their licences.
import { readFileSync } from 'node:fs';
import { build } from 'esbuild';

/** Returns what the main build must define for the bundle to be used. */
export async function bundleReaders() {
  const licences = ['yaml', 'zod'].map((name) => `${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`, 'utf8')}`);
  await build({
    entryPoints: ['src/config/readers.ts'],
    outfile: 'dist/readers.cjs',
    bundle: true,
    minify: true,
    format: 'cjs',
    // This picks yaml's ES modules, from which what is unused can be left out.
    platform: 'neutral',
    target: 'node20.19',
    // zod keeps its settings in globals, which would mix ours with those of the app's own zod.
    define: { globalThis: 'privateGlobals' },
    banner: { js: `/*!\n${licences.join('\n')}*/\n'use strict';\nconst privateGlobals = {};` },
    logLevel: 'warning',
  });
  return { READERS_BUNDLE: JSON.stringify('./readers.cjs') };
}
