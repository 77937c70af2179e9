import { setTimeout as sleep } from 'node:timers/promises';
import { ConnectionLost } from '../../../../adapters/errors.js';
import { ERRNO_NO_SUPERVISOR } from '../../../../adapters/mysql/clone.js';
import { hasErrno, Readers } from '../../../../adapters/mysql/connection.js';
import { readBoot, readVariables } from '../../../../adapters/mysql/settings.js';
import { list } from '../../../kit/words.js';
import type { MysqlContext } from '../engine.js';

const POLL_MS = 200;
/** A boot's time is known to within a second or so. A server that is younger could not be told from its successor. */
const YOUNGEST_SECONDS = 3;
/** A server that still lets clients in after this long never got the statement. */
const UNHEARD_SECONDS = 10;

/**
 * Restarts the member unless it has the wanted settings already and has booted since `bootedSince`, which is in epoch
 * seconds on its own clock. `beforeAsking` comes just before the restart is asked for.
 */
export async function restartUnlessDone(
  name: string,
  { wanted, bootedSince = 0 }: { wanted: Record<string, string>; bootedSince?: number },
  context: MysqlContext,
  beforeAsking?: () => Promise<void>,
): Promise<void> {
  let askedAt: number | undefined;
  let [prepared, supervised] = [false, true];
  for (;;) {
    try {
      // No connection is kept open, since the restart would wait for it.
      const { variables, now, bootedAt } = await Readers.use(context.cluster, async (readers) => {
        const reader = await readers.of(name);
        return {
          variables: await readVariables(reader, ['version', ...Object.keys(wanted)]),
          ...(await readBoot(reader)),
        };
      });
      const wrong = Object.keys(wanted).filter((variable) => variables[variable] !== wanted[variable]);
      const restarted = askedAt !== undefined && bootedAt >= askedAt - 1;
      if (wrong.length === 0 && (restarted || bootedAt >= bootedSince)) return;
      if (restarted) throw new Error(`${name} has restarted, but without its new ${list(wrong)}.`);
      const due =
        askedAt === undefined ? now - bootedAt >= YOUNGEST_SECONDS : supervised && now - askedAt > UNHEARD_SECONDS;
      if (due && !prepared) {
        await beforeAsking?.();
        prepared = true;
        // That can take long, and an earlier attempt's restart may have happened meanwhile.
        continue;
      }
      if (due) {
        const [member] = await context.lock(name);
        [askedAt, prepared] = [now, false];
        await member.change('RESTART').finally(() => member.destroy());
      }
    } catch (error) {
      if (hasErrno(error, ERRNO_NO_SUPERVISOR)) supervised = false;
      else if (!(error instanceof ConnectionLost)) throw error;
    }
    const text = supervised
      ? `${name} is restarting`
      : `nothing would start ${name} again, so restart mysqld on its host; the run then goes on by itself`;
    context.progress({ text, waiting: true });
    await sleep(POLL_MS, undefined, { signal: context.signal });
  }
}
