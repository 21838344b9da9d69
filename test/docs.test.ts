// The manual, held to the product: its code runs, its policies are valid and its links lead somewhere.
import { existsSync, readdirSync } from 'node:fs';
import { join, posix } from 'node:path';
import { expect, test } from 'vitest';
import { parseDocument } from '../src/config/document.ts';
import { validatePolicy } from '../src/config/validate.ts';
import { Expansion } from '../src/config/variables.ts';
import { filesUnder, read } from './support/files.ts';
import { root, runNode } from './support/process.ts';

const FENCE = /^( *)```(\w*).*\n([\s\S]*?)^ *```$/gm;
const pages = filesUnder('.').filter((path) => path.endsWith('.md'));
const prose = (page) => read(page).replace(FENCE, '');

function blocks(language) {
  return pages.flatMap((page) => {
    const text = read(page);
    return [...text.matchAll(FENCE)]
      .filter((match) => match[2] === language)
      .map((match) => [`${page}:${text.slice(0, match.index).split('\n').length}`, match[3]]);
  });
}

/** As GitHub makes them, where a repeated heading is numbered. */
function anchorsOf(page) {
  const slugs = [...prose(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );
  return slugs.map((slug, index) => {
    const repeats = slugs.slice(0, index).filter((other) => other === slug).length;
    return repeats === 0 ? slug : `${slug}-${repeats}`;
  });
}

function resolves(page, link) {
  const [file, anchor] = link.split('#');
  const target = file === '' ? page : posix.join(posix.dirname(page), decodeURI(file));
  return existsSync(join(root, target)) && (!anchor || !target.endsWith('.md') || anchorsOf(target).includes(anchor));
}

test.each(blocks('js'))('the code at %s runs', async (_, code) => {
  const run = runNode(['--input-type=module', '--eval', code]);
  expect(await run.exited, run.output()).toBe(0);
});

test.each(blocks('yaml'))('the policy at %s is valid', (where, text) => {
  const expansion = new Expansion({ REDIS_URL: 'redis://127.0.0.1:6379' });
  expect(() => validatePolicy(parseDocument(text, where), where, expansion)).not.toThrow();
});

test.each(pages)('the links in %s resolve', (page) => {
  const links = [...prose(page).matchAll(/\]\((?![a-z]+:)([^)\s]+)\)/g)].map(([, link]) => link);
  expect(links.filter((link) => !resolves(page, link))).toEqual([]);
});

test('the README lists every page of the manual', () => {
  const readme = read('README.md');
  expect(pages.filter((page) => page.startsWith('docs/') && !readme.includes(`](${page})`))).toEqual([]);
});

test.each(readdirSync(join(root, 'examples')))('the example %s has a test that starts processes', (example) => {
  const tests = filesUnder('test').filter((path) => path.endsWith('.test.ts'));
  const runsIt = (text) => text.includes(`examples/${example}`) && /\b(runNode|startApp|startWithAdmin)\(/.test(text);
  expect(tests.map(read).some(runsIt)).toBe(true);
});
