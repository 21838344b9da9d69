// The rules of docs/architecture.md, checked against the source.
import { posix } from 'node:path';
import { transformSync } from 'esbuild';
import { expect, test } from 'vitest';
import { filesUnder, read } from './support/files.ts';

const PURE = ['base', 'limit', 'rate', 'queue', 'loop', 'policy', 'engine', 'outbound'];
const HOSTED = ['platform', 'signals', 'cluster', 'redis', 'config', 'attach', 'telemetry', 'api'];
const LAYERS = [...PURE, ...HOSTED, 'agent.ts', 'runtime.ts', 'index.ts', 'register.ts', 'cli'];
const IMPORT = /(?:\bfrom|^import|\bimport\()\s*['"]([^'"\s]+)['"]/gm;
const IMPURE =
  /\bMath\.random\b|\bDate\.now\b|\bnew Date\(\)|\bperformance\.\w|(?<![\w.#])(?:set(?:Timeout|Interval|Immediate)\(|process\.(?:env|hrtime|nextTick|getBuiltinModule|cpuUsage|memoryUsage)\b|crypto\.|fetch\()/g;

const layerOf = (path) => path.split('/')[1];
const importsIn = (text) => [...text.matchAll(IMPORT)].map((match) => match[1]);
const sources = filesUnder('src').map((path) => {
  const text = read(path);
  // What is left without types and comments is what runs.
  const { code } = transformSync(text, { loader: 'ts', minifyWhitespace: true });
  return { path, text, code, layer: layerOf(path) };
});
const pure = sources.filter(({ layer }) => PURE.includes(layer));
const isPackage = (name) => !name.startsWith('.');
const offences = (files, find) => files.flatMap((file) => find(file).map((found) => `${file.path}: ${found}`));

test('every folder has its place', () => {
  expect(new Set(sources.map(({ layer }) => layer))).toEqual(new Set(LAYERS));
});

test('a folder imports only from those before it, types included', () => {
  const upward = ({ path, text, layer }) =>
    importsIn(text)
      .filter((name) => !isPackage(name))
      .filter((name) => LAYERS.indexOf(layerOf(posix.join(posix.dirname(path), name))) > LAYERS.indexOf(layer));
  expect(offences(sources, upward)).toEqual([]);
});

test('pure folders use nothing of Node, no real time and no real randomness', () => {
  expect(offences(pure, ({ text }) => importsIn(text).filter((name) => name.startsWith('node:')))).toEqual([]);
  expect(offences(pure, ({ code }) => code.match(IMPURE) ?? [])).toEqual([]);
});

test('outside the command, no package or built-in module is loaded before it is needed', () => {
  // readers.ts is the entry of a bundle of its own, and the rest of the source imports only its types.
  const lazy = sources.filter(({ path, layer }) => layer !== 'cli' && path !== 'src/config/readers.ts');
  const eager = ({ code }) => importsIn(code).filter((name) => isPackage(name) || name.endsWith('/readers.ts'));
  expect(offences(lazy, eager)).toEqual([]);
});
