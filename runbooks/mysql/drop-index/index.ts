import { defineDropIndex } from '../../kit/indexes/define-drop.js';
import { mysql } from '../lib/engine.js';
import { countUses, drop, hide, show, verify } from './actions.js';
import { survey, USE } from './survey.js';

export const mysqlDropIndex = defineDropIndex(mysql, {
  words: {
    hidden: 'invisible',
    use: USE,
    risk: "Queries that need it slow down, and one that names it in a hint fails. Each try for the table's metadata lock holds queries up for under a second. MySQL counts uses only since its start or the table's last ALTER.",
  },
  survey,
  ...{ countUses, hide, show, drop, verify },
});
