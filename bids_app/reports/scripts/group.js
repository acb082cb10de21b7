// The group's page.
import { Checker } from "checker";
import { setUpTables } from "tables";

new Checker();
setUpTables();
