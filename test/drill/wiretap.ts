import { join } from 'node:path';
import Database from 'libsql';

const COM_QUERY = 3;
const COM_STMT_EXECUTE = 23;
const OP_MSG = 2013;
/** The header, the flags, a section's kind, a document's length, and the type of its first field. */
const COMMAND_NAME_AT = 26;
const DRIVER_CHATTER = /^(hello|ismaster|ping|sasl|endSessions)/i;
const CHANGE =
  /^(SET (PERSIST|GLOBAL)|CHANGE|HOOK|START REPLICA|STOP|RESET|RESTART|INSTALL|CLONE|ALTER|GRANT|REVOKE|createIndexes|collMod|(grantRolesTo|revokeRolesFrom)User|CREATE DATABASE|DROP|RENAME|LOCK|LOAD MYSQL|REPLACE INTO (main|disk)|compact|drop|setParameter|replSet(StepDown|Freeze))/;

function statementIn(packet) {
  if (packet.toString('latin1', 0, 5) === 'HOOK ') return String(packet).trim();
  if (packet.length > COMMAND_NAME_AT && packet.readInt32LE(12) === OP_MSG) {
    const name = packet.toString('latin1', COMMAND_NAME_AT, packet.indexOf(0, COMMAND_NAME_AT));
    return DRIVER_CHATTER.test(name) ? undefined : name;
  }
  if (packet[4] === COM_STMT_EXECUTE && packet.readUInt32LE(0) === packet.length - 4) return 'EXECUTE';
  if (packet[4] !== COM_QUERY || packet.readUInt32LE(0) !== packet.length - 4) return undefined;
  return packet
    .toString('utf8', 5)
    .replace(/'[^']*'|(?<=_dbabot_(?:loading|import)_)\w+|\b\d[\d.]*/g, '?')
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim()
    .slice(0, 70);
}

export class Wiretap {
  /** In the order sent. `place` is the plan, a gate or a step; `name` is unique within a run. */
  points = [];

  constructor(world) {
    this.proxies = world.proxies;
    this.trail = new Database(join(world.lab.folder, 'data', 'audit.db'), { timeout: 5000 });
    this.latest = this.trail.prepare(
      `SELECT kind, data FROM audit_records WHERE kind IN ('requested', 'intent')
         OR (kind = 'decision' AND data ->> 'verdict' = 'approve') ORDER BY seq DESC LIMIT 1`,
    );
    for (const [member, proxy] of Object.entries(world.proxies)) proxy.onPacket = (packet) => this.hear(member, packet);
  }

  /** Resolves with the statement, held back, when it is next sent. */
  catch({ member, name }) {
    return this.proxies[member].catch({ test: () => this.current === name });
  }

  close() {
    for (const proxy of Object.values(this.proxies)) proxy.onPacket = undefined;
    if (this.trail.open) this.trail.close();
  }

  hear(member, packet) {
    const statement = statementIn(packet);
    this.current = undefined;
    if (!statement) return;
    const place = this.place();
    const same = (point) => point.place === place && point.member === member && point.statement === statement;
    const nth = this.points.filter(same).length + 1;
    this.current = `${place}, ${member}: ${statement}${nth > 1 ? ` (no. ${nth})` : ''}`;
    this.points.push({ name: this.current, place, member, statement, nth, changes: CHANGE.test(statement) });
  }

  /** What is about to happen is in the trail before it does. */
  place() {
    const [{ kind, data }] = this.latest.all();
    const { gate, step, action, phase } = JSON.parse(data);
    if (kind === 'intent') return `${phase === 'undo' ? 'undo of ' : ''}${step} ${action}`;
    return kind === 'decision' ? gate : 'plan';
  }
}
