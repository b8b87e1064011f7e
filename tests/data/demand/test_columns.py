import pytest

from keras_st.data.demand.columns import ROLES

HEADERS = {
    "TLC 2009": "vendor_name,time=Trip_Pickup_DateTime,end_time=Trip_Dropoff_DateTime,Passenger_Count,"
    "Trip_Distance,lon=Start_Lon,lat=Start_Lat,end_lon=End_Lon,end_lat=End_Lat,Total_Amt",
    "TLC for-hire 2015": "Dispatching_base_num,time=Pickup_date,region=locationID",
    "TLC high volume": "originating_base_num,request_datetime,on_scene_datetime,time=pickup_datetime,"
    "end_time=dropoff_datetime,region=PULocationID,end_region=DOLocationID,trip_time,tolls",
    "Divvy 2019": "trip_id=trip_id,time=start_time,end_time=end_time,region=from_station_id,"
    "from_station_name,end_region=to_station_id,to_station_name",
    "Divvy 2018": "trip_id=01 - Rental Details Rental ID,time=01 - Rental Details Local Start Time,"
    "end_time=01 - Rental Details Local End Time,region=03 - Rental Start Station ID,"
    "end_region=02 - Rental End Station ID",
    "Capital 2019": "Duration,time=Start date,end_time=End date,region=Start station number,Start station,"
    "end_region=End station number,End station",
    "London": "trip_id=Rental Id,end_time=End Date,end_region=EndStation Id,"
    "time=Start Date,region=StartStation Id",
    "Helsinki": "time=Departure,end_time=Return,region=Departure station id,end_region=Return station id",
    "Montreal": "region=STARTSTATIONNAME,lat=STARTSTATIONLATITUDE,lon=STARTSTATIONLONGITUDE,"
    "end_region=ENDSTATIONNAME,time=STARTTIMEMS,end_time=ENDTIMEMS",
    "Los Angeles": "time=start_time,end_time=end_time,region=start_station,lat=start_lat,lon=start_lon,"
    "end_region=end_station,end_lat=end_lat,end_lon=end_lon",
    "Requests": "trip_id=order_id,time=created_at,lat=Latitude,lon=Longitude,"
    "end_lat=dest_lat,end_lon=dest_lng",
    "Warehouse": "time=hour,region=zone_id,count=num_trips,avg_fare",
}


@pytest.mark.parametrize("layout", HEADERS)
def test_each_role_finds_its_one_column(layout):
    roles, header = zip(*(cell.rpartition("=")[::2] for cell in HEADERS[layout].split(",")), strict=True)
    found = {name: at for name, role in ROLES.items() if (at := role.candidates(header))}
    assert found == {role: [i] for i, role in enumerate(roles) if role}
