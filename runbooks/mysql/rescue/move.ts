import type { MysqlContext } from '../lib/engine.js';

export interface Move {
  title: string;
  /** Nothing after it may run if it fails. */
  vital?: boolean;
  make(context: MysqlContext): Promise<unknown>;
}
