import { createHash } from 'node:crypto';
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build } from 'esbuild';

export const root = fileURLToPath(new URL('../..', import.meta.url));

/** Where benchmarks keep what they generate. Dependencies resolve from here, and git ignores it. */
export const cacheFolder = join(root, 'node_modules/.cache/spillway-bench');

/** Imports TypeScript files, named from src/, as one module that has the exports of them all. */
export async function importSource(...files) {
  const { outputFiles } = await build({
    stdin: { contents: files.map((file) => `export * from './${file}';`).join('\n'), resolveDir: join(root, 'src') },
    bundle: true,
    write: false,
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    packages: 'external',
  });
  const { text } = outputFiles[0];
  const bundle = join(cacheFolder, `${createHash('sha256').update(text).digest('hex').slice(0, 16)}.mjs`);
  mkdirSync(cacheFolder, { recursive: true });
  // Renamed into place, since another process may be importing the same bundle.
  writeFileSync(`${bundle}.${process.pid}`, text);
  renameSync(`${bundle}.${process.pid}`, bundle);
  return import(pathToFileURL(bundle));
}
