"""What people and programs do with publishing. Admin, REST and the import all call these."""
