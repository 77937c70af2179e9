import { isOlder } from '../version.js';

export const OLDEST_SUPPORTED = '8.0.26';

export const understandsGtidTags = (version: string): boolean => !isOlder(version, '8.3.0');

/** The privilege that lets an account name another one as definer. */
export const definerPrivilege = (version: string): string =>
  isOlder(version, '8.2.0') ? 'SET_USER_ID' : 'SET_ANY_DEFINER';

export const isMariadb = (version: string): boolean => /mariadb/i.test(version);

/** MariaDB has no SET PERSIST, so what is set there lasts until the next restart. */
export const canPersist = (version: string): boolean => !isMariadb(version);

export const nameOfVersion = (version: string): string =>
  isMariadb(version) ? `MariaDB ${version.replace(/-.*/, '')}` : `MySQL ${version}`;
