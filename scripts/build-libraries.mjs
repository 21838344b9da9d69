// Bundles the libraries that the agent uses into dist/libraries, so that the package has no dependencies.
// Each file needs nothing but itself, and so also runs inside an app's own bundle, of either format.
import { isBuiltin } from 'node:module';
import { build } from 'esbuild';

const OPENTELEMETRY = [
  'exporter-prometheus',
  'otlp-exporter-base/node-http',
  'otlp-transformer',
  'resources',
  'sdk-metrics',
].map((name) => `@opentelemetry/${name}`);

/** The packages in each file. A file is parsed whole, but a package runs only when it is asked for. */
const FILES = {
  ioredis: ['ioredis'],
  ipaddr: ['ipaddr.js'],
  pidusage: ['pidusage'],
  'opentelemetry-api': ['@opentelemetry/api'],
  opentelemetry: OPENTELEMETRY,
};

/** For each name that `library()` takes, the code that loads it. Bundlers and tracers follow only a plain require. */
export const LOADERS = Object.fromEntries([
  ['yaml', `require('./libraries/readers.cjs').yaml`],
  ['zod/mini', `require('./libraries/readers.cjs').zod`],
  ['spillway/page', `require('./libraries/page.cjs')`],
  ...Object.entries(FILES).flatMap(([file, names]) =>
    names.map((name) => [name, `require('./libraries/${file}.cjs')['${name}']()`]),
  ),
]);

/** An ES module that esbuild has bundled cannot require a built-in. */
const builtIns = {
  name: 'built-ins',
  setup(bundler) {
    bundler.onResolve({ filter: /^[\w:/]+$/ }, ({ path }) => (isBuiltin(path) ? { path, namespace: 'node' } : null));
    bundler.onLoad({ filter: /./, namespace: 'node' }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule('${path}');`,
    }));
    // ioredis's logger uses it if it happens to be installed.
    bundler.onResolve({ filter: /^supports-color$/ }, ({ path }) => ({ path, namespace: 'empty' }));
    bundler.onLoad({ filter: /./, namespace: 'empty' }, () => ({ contents: '' }));
  },
};

const options = {
  bundle: true,
  minify: true,
  // ioredis names its errors after their classes.
  keepNames: true,
  format: 'cjs',
  platform: 'node',
  // What is unused can be left out only of ES modules.
  mainFields: ['module', 'main'],
  conditions: ['module'],
  target: 'node20.19',
  // Only an option of ioredis that the agent does not set reads it, but a tracer would copy the whole folder.
  define: { __dirname: '""' },
  plugins: [builtIns],
  metafile: true,
  logLevel: 'warning',
};

/** Returns esbuild's result for each file. */
export function buildLibraries() {
  const readers = build({
    ...options,
    entryPoints: ['src/config/readers.ts'],
    outfile: 'dist/libraries/readers.cjs',
    keepNames: false,
    // This picks yaml's ES modules.
    platform: 'neutral',
    // zod keeps its settings in globals, which would mix ours with those of the app's own zod.
    define: { globalThis: 'privateGlobals' },
    banner: { js: `'use strict';\nconst privateGlobals = {};` },
  });
  const others = Object.entries(FILES).map(([file, names]) => {
    const contents = names.map((name) => `exports['${name}'] = () => require('${name}');`).join('\n');
    const banner = { js: `'use strict';` };
    return build({ ...options, stdin: { contents, resolveDir: '.' }, banner, outfile: `dist/libraries/${file}.cjs` });
  });
  return Promise.all([readers, ...others]);
}
