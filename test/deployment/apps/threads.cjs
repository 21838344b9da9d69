// Three threads of service.cjs. MAIN_SERVES adds this thread, and PROCESSES runs it all in a cluster's workers.
const cluster = require('node:cluster');
const { join } = require('node:path');
const { Worker } = require('node:worker_threads');

const { MAIN_SERVES, PROCESSES = 0, THREAD_PRELOAD } = process.env;
const service = join(__dirname, 'service.cjs');
if (cluster.isPrimary && PROCESSES > 0) {
  for (let count = 0; count < PROCESSES; count++) cluster.fork();
} else {
  if (MAIN_SERVES) require(service);
  const options = THREAD_PRELOAD ? { execArgv: ['--require', 'spillway/register'] } : {};
  for (let count = 0; count < 3; count++) {
    new Worker(service, options).on('message', () => console.log('the app heard a message'));
  }
}
