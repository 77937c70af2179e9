import { Admin } from '../../../../adapters/proxysql/admin.js';
import { readServerUse } from '../../../../adapters/proxysql/stats.js';
import { count } from '../../../../adapters/units.js';
import { pollUntil } from '../../../kit/wait.js';
import { list } from '../../../kit/words.js';
import { type MysqlContext, mysqlAction } from '../engine.js';
import { Proxies } from './proxies.js';
import { addReader } from './replication-routing.js';
import { addressOf, proxysqlOf, Routes } from './routes.js';
import { readView } from './views.js';

interface Args {
  member: string;
  proxies: string[];
}

export interface RouteArgs extends Args {
  /** A primary that is gone, and must get nothing if it returns. */
  dead?: string;
  pins?: boolean;
}

const DRAIN_LIMIT_MS = 10_000;

export async function routeWrites({ member, proxies, dead, pins }: RouteArgs, context: MysqlContext): Promise<void> {
  const { cluster } = context;
  await Proxies.use(proxies, context, (all) =>
    all.change((routes, routing) => {
      const routed = routing[pins ? 'pin' : 'route'](routes, member);
      return dead ? routing.drain(new Routes(cluster, routed), dead) : routed;
    }),
  );
  let astray: string[] = [];
  // A monitor may still act once on what it saw before.
  const agree = async (): Promise<boolean> => {
    const views = await Promise.all(proxies.map((name) => readView(cluster, name)));
    astray = views
      .filter(({ routes }) => routes.writers.join() !== member)
      .map(({ name, routes }) => `${name} sends writes to ${list(routes.writers) || 'no member'}`);
    return astray.length === 0;
  };
  if (!(await pollUntil(agree, DRAIN_LIMIT_MS, context.signal)))
    throw new Error(`${list(astray)}, though it was told ${member}. See whether its monitor can reach that member.`);
}

export const routeOnProxies = mysqlAction('proxysql-route', async (args: RouteArgs, context) => {
  await routeWrites(args, context);
  const text = `writes go to ${args.member}, also after a restart`;
  return { summary: `On ${list(args.proxies)}, ${text}.`, figures: [{ label: `On ${list(args.proxies)}`, text }] };
});

export const drainOnProxies = mysqlAction('proxysql-drain', async ({ member, proxies }: Args, context) => {
  const { cluster } = context;
  await Proxies.use(proxies, context, (all) => all.change((routes, routing) => routing.drain(routes, member)));
  const left = await Promise.all(proxies.map((name) => awaitUnused(name, member, context)));
  const used = left.reduce((sum, each) => sum + each, 0);
  const rest = used > 0 ? ` Clients that are pinned to it still use ${count(used, 'connection')}.` : '';
  return { summary: `${member} of ${cluster.name} gets no new queries from ${list(proxies)}.${rest}` };
});

/** Returns the connections that are still in use when the time is up. */
async function awaitUnused(proxy: string, member: string, context: MysqlContext): Promise<number> {
  const addresses = (await readView(context.cluster, proxy)).routes.rowsOf(member).map(addressOf);
  if (addresses.length === 0) return 0;
  return Admin.use(proxysqlOf(context.cluster), proxy, async (admin) => {
    let used = 0;
    const isUnused = async (): Promise<boolean> => {
      ({ used } = await readServerUse(admin, addresses));
      context.progress({ text: `${proxy} still uses ${count(used, 'connection')} to ${member}`, waiting: true });
      return used === 0;
    };
    await pollUntil(isUnused, DRAIN_LIMIT_MS, context.signal);
    return used;
  });
}

/** A member that a proxy does not list may be left out on purpose, so only one that `isNew` is added. */
export const restoreOnProxies = mysqlAction(
  'proxysql-restore',
  async ({ member, proxies, isNew }: Args & { isNew?: boolean }, context) => {
    await Proxies.use(proxies, context, (all) =>
      all.change((routes, routing) => routing.restore(isNew ? addReader(routes, member) : routes, member)),
    );
    return { summary: `${member} is not drained on ${list(proxies)}.` };
  },
);
