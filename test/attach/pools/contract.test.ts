// One file, so that each server starts once.
import { describe } from 'vitest';
import { contract } from './contract.ts';
import { genericPoolCases, mariadbCases, mongodbCases, postgresCases } from './libraries.ts';
import { copiesContract, processContract } from './loading.ts';
import { installExtras, load, loadExtra, useServers } from './support.ts';

const servers = useServers();
const hasExtras = installExtras();
const drivers = load('./all.cjs');
const describeOn = (server) => describe.skipIf(!(server in servers));

for (const driver of drivers) {
  const server = () => servers[driver.server];
  describeOn(driver.server)(driver.name, () => {
    contract(driver, () => load(driver.module), server);
    copiesContract(driver, server);
    if (!driver.oldest) return;
    describe.skipIf(!hasExtras)('at its oldest known version', () =>
      contract(driver, () => driver.oldest(loadExtra), server),
    );
  });
}

describe('in a process of its own', () => {
  const available = drivers.filter(({ server }) => server in servers);
  processContract(available, servers, hasExtras);
});

describeOn('postgres')('on PostgreSQL', () => postgresCases(() => servers.postgres, hasExtras));
describeOn('mariadb')('only in mysql2', () => mariadbCases(() => servers.mariadb));
describeOn('mongodb')('only in mongodb', () => mongodbCases(() => servers.mongodb));
describe('only in generic-pool', genericPoolCases);
