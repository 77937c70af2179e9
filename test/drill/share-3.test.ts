import { drill } from './drill.js';

drill(2);
