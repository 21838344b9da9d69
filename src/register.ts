import { anchorPreload } from './platform/inheritance.ts';
import { asApp } from './platform/pm2.ts';
import { writeToStderr } from './platform/stderr.ts';
import { runtime } from './runtime.ts';

// This file is built as CommonJS. Inside an app's bundle, `module` is the bundler's and has no file.
const ownFile: string | undefined = module.filename;

asApp(() => {
  try {
    // An import may come after a server has begun to listen, as it does in Next.js's instrumentation file.
    if (anchorPreload(ownFile) || module.isPreloading) runtime.preload();
    else runtime.start();
  } catch (error) {
    if (!(error instanceof runtime.PolicyError)) throw error;
    // The operator needs the line of the policy, not of this package.
    writeToStderr(`spillway: ${error.message}\n`);
    process.exit(1);
  }
});
