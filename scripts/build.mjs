// Bundles the source, because one file loads several times faster than a hundred modules.
// `--no-types` skips the declarations.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { buildLibraries, LOADERS } from './build-libraries.mjs';
import { writeLicenses } from './build-licenses.mjs';
import { buildPage } from './build-page.mjs';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
rmSync('dist', { recursive: true, force: true });

const options = {
  outdir: 'dist',
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  // Folds constants into the code that uses them.
  minifySyntax: true,
  metafile: true,
  logLevel: 'warning',
};
// The agent is CommonJS, which can load a library at first need in a way that bundlers follow. Besides, Node 22 cannot
// require an ES module once an earlier preload has registered loader hooks, as Sentry does.
const commonJs = { ...options, format: 'cjs', outExtension: { '.js': '.cjs' } };
const loaders = Object.entries(LOADERS).map(([name, code]) => `  '${name}': () => ${code},\n`);
const libraries = `const bundledLibraries = {\n${loaders.join('')}};`;
// Inside an app's bundle that is an ES module, there is no __filename.
const ownUrl = `process.getBuiltinModule('node:url').pathToFileURL(typeof __filename === 'string' ? __filename : 'app').href`;
const sharedRuntime = {
  name: 'shared-runtime',
  setup: (bundler) =>
    bundler.onResolve({ filter: /^\.\/runtime\.ts$/ }, () => ({ path: './runtime.cjs', external: true })),
};

const results = await Promise.all([
  buildLibraries(),
  buildPage(),
  build({
    ...commonJs,
    entryPoints: ['src/runtime.ts'],
    define: { 'import.meta.url': 'bundleUrl' },
    banner: { js: `'use strict';\nconst bundleUrl = ${ownUrl};\n${libraries}` },
  }),
  build({ ...commonJs, entryPoints: ['src/index.ts', 'src/register.ts'], plugins: [sharedRuntime] }),
  build({
    ...options,
    entryPoints: { cli: 'src/cli/main.ts' },
    format: 'esm',
    banner: {
      js: `const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);\n${libraries}`,
    },
  }),
]);
writeLicenses(results.flat());

// esbuild leaves regular expressions as they are written. One such character makes V8 keep the whole file as UTF-16.
const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
writeFileSync('dist/runtime.cjs', readFileSync('dist/runtime.cjs', 'utf8').replace(/[\u0080-\uffff]/g, escaped));

const names = Object.keys(createRequire(import.meta.url)('../dist/index.cjs'));
writeFileSync('dist/index.js', `export { ${names.join(', ')} } from './index.cjs';\n`);
writeFileSync('dist/register.js', `import './register.cjs';\n`);
if (!process.argv.includes('--no-types')) await import('./build-types.mjs');
