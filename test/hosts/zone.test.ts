import { expect, test } from 'vitest';
import { runNode } from '../support/process.ts';
import { installed } from './hosts.mjs';
import { requireInstalled } from './support.ts';

const SOURCE = `
  require('./test/hosts/heavy/node_modules/zone.js/bundles/zone-node.umd.js');
  const { guard } = require('spillway');
  const timers = [];
  const onScheduleTask = (parent, _, target, task) => {
    if (task.type === 'macroTask') timers.push(task.source);
    return parent.scheduleTask(target, task);
  };
  Zone.current.fork({ name: 'render', onScheduleTask }).run(async () => {
    const answer = new Promise((resolve) => setTimeout(resolve, 5));
    const call = () => guard('db', () => answer, { maxConcurrency: 1 });
    await Promise.all([call(), call()]);
    console.log('timers', timers.join());
  });`;

test("the agent's timers do not keep the app's zone busy", async ({ skip }) => {
  requireInstalled({ name: 'zone.js', installed }, skip);
  const [, timers] = await runNode(['--eval', SOURCE]).printed(/^timers (.*)\n/m);
  // The one that the app set.
  expect(timers).toBe('setTimeout');
});
