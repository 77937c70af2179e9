/** What each proxy believes. */

import type { MysqlCluster } from '../../../../adapters/mysql/cluster.js';
import type { Readers } from '../../../../adapters/mysql/connection.js';
import { Admin } from '../../../../adapters/proxysql/admin.js';
import { type ProxySettings, readSettings } from '../../../../adapters/proxysql/stats.js';
import { Schema } from '../../../../adapters/proxysql/tables.js';
import { linesIn, list, namesOf } from '../../../kit/words.js';
import { proxysqlOf, Routes } from './routes.js';

export interface View {
  name: string;
  /** Of its runtime. */
  routes: Routes;
  settings: ProxySettings;
}

export interface Views {
  views: View[];
  unreadable: { name: string; error: unknown }[];
}

export const proxiesOf = ({ proxysql }: MysqlCluster, without: string[] = []): string[] =>
  namesOf(proxysql?.admins ?? []).filter((name) => !without.includes(name));

/** `without=` names proxies too. */
export const membersAmong = (names: string[], cluster: MysqlCluster): string[] =>
  names.filter((name) => !proxiesOf(cluster).includes(name));

export const readView = (cluster: MysqlCluster, name: string): Promise<View> =>
  Admin.use(proxysqlOf(cluster), name, async (admin) => {
    const [runtime] = await (await Schema.read(admin)).readCopies(admin, 'runtime');
    return { name, routes: new Routes(cluster, runtime), settings: await readSettings(admin) };
  });

const known = new WeakMap<Readers, Promise<Views>>();

/** Once for each survey, so that its parts agree, and a proxy that hangs is waited for once. */
export function readViews(readers: Readers): Promise<Views> {
  const reading = known.get(readers) ?? readAll(readers.cluster);
  known.set(readers, reading);
  return reading;
}

async function readAll(cluster: MysqlCluster): Promise<Views> {
  const readings = await Promise.all(
    proxiesOf(cluster).map((name) => readView(cluster, name).catch((error: unknown) => ({ name, error }))),
  );
  return {
    views: readings.filter((reading) => 'routes' in reading),
    unreadable: readings.filter((reading) => 'error' in reading),
  };
}

export const describeWrites = ({ isHolding, writers }: Routes): string =>
  isHolding ? 'holds every write' : `sends writes to ${list(writers) || 'no member'}`;

export const describeView = ({ routes }: View): string =>
  linesIn([
    describeWrites(routes),
    `reads to ${list(routes.readers) || 'no member'}`,
    routes.drained.length > 0 && `${list(routes.drained)} drained`,
    routes.galera?.active === 0 && 'its Galera monitor is off',
  ]).join(', ');
