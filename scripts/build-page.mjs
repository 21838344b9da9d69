// Bundles the live page with uPlot into dist/page, so that it needs no CDN and users install no chart library.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const uplotLicense = readFileSync(new URL('../node_modules/uplot/LICENSE', import.meta.url), 'utf8');

await build({
  absWorkingDir: fileURLToPath(new URL('..', import.meta.url)),
  entryPoints: ['live-page/index.html', 'live-page/page.css', 'live-page/page.ts'],
  outdir: 'dist/page',
  loader: { '.html': 'copy' },
  footer: { js: `/*! Includes uPlot.\n\n${uplotLicense}*/` },
  bundle: true,
  minify: true,
  format: 'esm',
  logLevel: 'warning',
});
