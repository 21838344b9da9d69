// Bundles the declarations into one file. It holds only the public types, so it needs none of our dependencies.
import { execFileSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { build } from 'rolldown';
import { dts } from 'rolldown-plugin-dts';

execFileSync(process.execPath, ['node_modules/typescript/bin/tsc'], { stdio: 'inherit' });
const { output } = await build({
  input: './dist/types/index.d.ts',
  external: (id) => !id.startsWith('.') && !isAbsolute(id),
  treeshake: { moduleSideEffects: false },
  plugins: [dts({ dtsInput: true, tsconfig: false })],
  experimental: { attachDebugInfo: 'none' },
  write: false,
});
rmSync('dist/types', { recursive: true });
for (const extension of ['d.ts', 'd.cts']) {
  writeFileSync(`dist/index.${extension}`, `/// <reference types="node" />\n${output[0].code}`);
  writeFileSync(`dist/register.${extension}`, 'export {};\n');
}
