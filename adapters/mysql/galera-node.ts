import { queryOne, type Reader, readUuid } from './connection.js';
import { readGaleraState } from './galera-state.js';
import { GtidSet } from './gtid-set.js';
import { Privileges } from './privileges.js';
import { readVariables } from './settings.js';
import { MissingPrivileges, type Snapshot, UnsupportedServer } from './snapshot.js';
import { canPersist } from './version.js';

export class NotGalera extends UnsupportedServer {}

/** Every node can write, so none is `writable` until a proxy has named it. Those of `wanted` that are for replication are not needed. */
export async function readGaleraNode(reader: Reader, wanted: string[] = []): Promise<Snapshot> {
  const variables = await readVariables(reader, ['version', 'wsrep_on', 'offline_mode']);
  const { version = '' } = variables;
  if (variables.wsrep_on !== 'ON') throw new NotGalera(`${version}, without wsrep_on`);
  const { account } = await queryOne<{ account: string }>(reader, 'SELECT CURRENT_USER() AS account');
  const privileges = await Privileges.read(reader);
  const ofSettings = ['SYSTEM_VARIABLES_ADMIN', ...(canPersist(version) ? ['PERSIST_RO_VARIABLES_ADMIN'] : [])];
  const missing = ['PROCESS', ...wanted.filter((each) => ofSettings.includes(each))]
    .filter((privilege) => !privileges.has(privilege))
    .map((privilege) => (reader.isMariadb && ofSettings.includes(privilege) ? 'SUPER' : privilege));
  if (missing.length > 0) throw new MissingPrivileges(account, missing);
  const none = GtidSet.parse('');
  return {
    ...{ name: reader.member, version, uuid: await readUuid(reader), account, variables, privileges },
    ...{ writable: false, fenced: false, persistedMode: 'unset', databases: [] },
    ...{ executed: none, purged: none, channels: [], semiSync: {}, acknowledges: false, binlogFilters: [] },
    galera: await readGaleraState(reader),
  };
}
