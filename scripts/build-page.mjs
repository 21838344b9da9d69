// Bundles the live page with uPlot, so that it needs no CDN and users install no chart library.
// Its files become the strings of one module, which a bundler or a tracer carries along with the agent.
import { mkdirSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { build } from 'esbuild';

/** Returns esbuild's result. */
export async function buildPage() {
  const result = await build({
    entryPoints: ['live-page/index.html', 'live-page/page.css', 'live-page/page.ts'],
    outdir: 'dist',
    write: false,
    loader: { '.html': 'copy' },
    bundle: true,
    minify: true,
    format: 'esm',
    metafile: true,
    logLevel: 'warning',
  });
  const files = Object.fromEntries(result.outputFiles.map(({ path, text }) => [basename(path), text]));
  mkdirSync('dist/libraries', { recursive: true });
  writeFileSync('dist/libraries/page.cjs', `module.exports = ${JSON.stringify(files)};\n`);
  return result;
}
