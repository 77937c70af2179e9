import { fillSysbench } from '../support/sysbench.js';

const RATE = 100;
export const SYSBENCH = `sysbench oltp_write_only at ${RATE} transactions a second`;

/** Fills sysbench's tables. Returns a function that starts its writes on a member, and gives the one that ends them. */
export async function prepareSysbench(set) {
  const run = await fillSysbench(set);
  return async (primary) => {
    const writing = run(primary, '--threads=4', `--rate=${RATE}`, '--time=60', 'run').run();
    // It cannot follow the primary, so it ends at the fence. Any other ending means that the round had no load.
    return async () => {
      const { stdall } = await writing;
      if (!stdall.includes('1290')) throw new Error(`sysbench was not writing at the fence: ${stdall}`);
    };
  };
}
